/* Memory for things that die together, such as the parts of one request or one policy. */
#pragma once

#include "base/span.h"

/* All zeros is an empty arena. */
struct arena {
    struct arena_block *block;
    size_t used;
};

/* Zeroed, and aligned for any type. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t count, size_t item_size);

/* The copy has a NUL after it, so its `ptr` also serves as a C string. */
struct span arena_copy(struct arena *arena, struct span bytes);
PRINTF(2, 3) struct span arena_printf(struct arena *arena, const char *format, ...);

/* Adds a zeroed item to an array that only this macro has grown, and gives its address. The array may move. */
#define ARENA_PUSH(arena, items, count)                                                                                \
    ((items) = arena_grow(arena, items, count, sizeof *(items)), &(items)[(count)++])
void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size);

/* Leaves an empty arena, ready for use. */
void arena_free(struct arena *arena);
