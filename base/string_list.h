/* A list of C strings, which it does not own. */
#pragma once

#include "base/arena.h"

/* All zeros is an empty list. */
struct string_list {
    const char **items;
    size_t count;
};

/* For a list that only this call has grown, always in the same arena. */
static inline void string_list_add(struct string_list *list, const char *item, struct arena *arena)
{
    *ARENA_PUSH(arena, list->items, list->count) = item;
}
