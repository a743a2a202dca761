#include "gateway/keeper/streams/tail.h"

#include <sys/mman.h>

#include "base/memory.h"

enum { TAIL_BYTES = 4000 };

struct tail {
    size_t size;
    char bytes[TAIL_BYTES];
};

struct tail *tail_new(void)
{
    void *memory = mmap(NULL, sizeof(struct tail), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory_require(memory == MAP_FAILED ? NULL : memory);
}

void tail_append(struct tail *tail, struct span bytes)
{
    if (!tail || !bytes.len)
        return;
    bytes = span_skip(bytes, bytes.len > TAIL_BYTES ? bytes.len - TAIL_BYTES : 0);
    size_t room = TAIL_BYTES - bytes.len, kept = tail->size < room ? tail->size : room;
    memmove(tail->bytes, tail->bytes + tail->size - kept, kept);
    memcpy(tail->bytes + kept, bytes.ptr, bytes.len);
    tail->size = kept + bytes.len;
}

struct span tail_view(const struct tail *tail)
{
    return (struct span){tail->bytes, tail->size};
}

void tail_free(struct tail **tail)
{
    if (*tail)
        munmap(*tail, sizeof **tail);
    *tail = NULL;
}
