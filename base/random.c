#include "base/random.h"

#include <stdlib.h>

void random_fill(void *out, size_t size)
{
    arc4random_buf(out, size);
}
