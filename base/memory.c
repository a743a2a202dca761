#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *memory_require(void *allocated)
{
    if (!allocated) {
        fputs("lychgate: out of memory\n  fix: free some memory, or raise this process's limit\n", stderr);
        _exit(EXIT_LYCHGATE_FAILED);
    }
    return allocated;
}

/* glibc's calloc passes its fastest bins by, and a fresh page that is read before it is written faults twice. */
void *memory_new(size_t size)
{
    return memset(memory_resize(NULL, size, 1), 0, size);
}

void *memory_resize(void *memory, size_t count, size_t item_size)
{
    return memory_require(reallocarray(memory, count ? count : 1, item_size));
}

void memory_free(void *pointer_address)
{
    void **pointer = pointer_address;
    free(*pointer);
    *pointer = NULL;
}
