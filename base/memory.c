#include "base/memory.h"

#include <dlfcn.h>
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

#ifndef SANITIZED
/* Libraries do not all survive a failed allocation: some free twice, and others take it for a missing file or a bad
 * peer. So these three stand before the allocator for the whole process. The sanitizers' own never returns NULL. */

static void *find_next(void *_Atomic *known, const char *name)
{
    if (!*known)
        *known = dlsym(RTLD_NEXT, name);
    return *known;
}

void *malloc(size_t size)
{
    static void *_Atomic known;
    void *(*next)(size_t) = find_next(&known, "malloc");
    return memory_require(next(size));
}

void *calloc(size_t nmemb, size_t size)
{
    static void *_Atomic known;
    void *(*next)(size_t, size_t) = find_next(&known, "calloc");
    return memory_require(next(nmemb, size));
}

void *realloc(void *ptr, size_t size)
{
    static void *_Atomic known;
    void *(*next)(void *, size_t) = find_next(&known, "realloc");
    return size ? memory_require(next(ptr, size)) : next(ptr, 0);
}
#endif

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
