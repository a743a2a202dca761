#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *memory_require(void *allocated)
{
    if (!allocated) {
        fputs("lychgate: out of memory\n  fix: free some memory, or raise this process's limit\n", stderr);
        _exit(EXIT_LYCHGATE_FAILED);
    }
    return allocated;
}

void *memory_new(size_t size)
{
    return memory_require(calloc(1, size ? size : 1));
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
