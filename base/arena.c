#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

/* The first block fits malloc's fastest bins; later ones double, up to a point. */
enum { FIRST_BLOCK_BYTES = 1008, MAX_BLOCK_BYTES = 64 * 1024, SMALL_ITEM_BYTES = 32, FIRST_SMALL_ITEMS = 8 };

struct arena_block {
    struct arena_block *previous;
    size_t size;
    alignas(max_align_t) char bytes[];
};

static void add_block(struct arena *arena, size_t needed)
{
    size_t size = arena->block ? 2 * arena->block->size : FIRST_BLOCK_BYTES;
    size = size < MAX_BLOCK_BYTES ? size : MAX_BLOCK_BYTES;
    size = size > needed ? size : needed;
    struct arena_block *block = memory_resize(NULL, sizeof *block + size, 1);
    *block = (struct arena_block){.previous = arena->block, .size = size};
    ASAN_POISON_MEMORY_REGION(block->bytes, size);
    *arena = (struct arena){.block = block};
}

static char *take(struct arena *arena, size_t size)
{
    size_t rounded = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (!arena->block || rounded > arena->block->size - arena->used)
        add_block(arena, rounded);
    char *bytes = arena->block->bytes + arena->used;
    arena->used += rounded;
    ASAN_UNPOISON_MEMORY_REGION(bytes, size);
    return bytes;
}

void *arena_alloc(struct arena *arena, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size > PTRDIFF_MAX)
        return memory_require(NULL);
    return memset(take(arena, size), 0, size);
}

struct span arena_copy(struct arena *arena, struct span bytes)
{
    char *copy = take(arena, bytes.len + 1);
    if (bytes.len)
        memcpy(copy, bytes.ptr, bytes.len);
    copy[bytes.len] = '\0';
    return (struct span){copy, bytes.len};
}

struct span arena_printf(struct arena *arena, const char *format, ...)
{
    CLEANUP(memory_free) char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return arena_copy(arena, (struct span){memory_require(length < 0 ? NULL : text), (size_t)length});
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size)
{
    /* The capacity is not stored: it is the next power of two. */
    size_t first_count = item_size <= SMALL_ITEM_BYTES ? FIRST_SMALL_ITEMS : 1;
    if (count == 0)
        return arena_alloc(arena, first_count, item_size);
    /* The spare room is left untouched, so that a long array pays for no pages that it never reaches. */
    if (count >= first_count && (count & (count - 1)) == 0)
        items = memcpy(take(arena, 2 * count * item_size), items, count * item_size);
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

void arena_free(struct arena *arena)
{
    while (arena->block) {
        struct arena_block *previous = arena->block->previous;
        free(arena->block);
        arena->block = previous;
    }
    arena->used = 0;
}
