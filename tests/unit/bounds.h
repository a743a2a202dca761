/* Tables of limits from docs/bounds.md, for modules that cut, drop or hold back what goes past one. */
#pragma once

#include "tests/unit/policy_text.h"

struct bound {
    const char *behaviour;
    size_t limit;
    bool (*takes_all)(size_t amount);
};

static struct arena arena;

static inline void check_bound(void **state)
{
    const struct bound *bound = *state;
    assert_true(bound->takes_all(bound->limit));
    assert_false(bound->takes_all(bound->limit + 1));
    arena_free(&arena);
}

/* A string of that size in the arena, with letters between `start` and `end`. */
static inline struct span padded(const char *start, size_t size, const char *end)
{
    struct span before = span_view_string(start), after = span_view_string(end);
    char *text = memset(arena_alloc(&arena, size + 1, 1), 'a', size);
    memcpy(text, before.ptr, before.len);
    memcpy(text + size - after.len, after.ptr, after.len);
    return (struct span){text, size};
}
