/* Borrowed runs of bytes, and the ways to compare and cut them. */
#pragma once

#include <string.h>

#include "base/attributes.h"

/* Not NUL-terminated. An empty span's `ptr` may be NULL. */
struct span {
    const char *ptr;
    size_t len;
};

/* clang-format off */
#define SPAN_INIT(literal) {"" literal, sizeof(literal) - 1}
/* clang-format on */
#define SPAN(literal) ((struct span)SPAN_INIT(literal))
/* The two arguments of printf's "%.*s". */
#define SPAN_ARG(span) (int)(span).len, (span).ptr ? (span).ptr : ""
#define SPAN_NOT_FOUND SIZE_MAX

static inline char ascii_lower(char byte)
{
    return byte >= 'A' && byte <= 'Z' ? (char)(byte | 0x20) : byte;
}

static inline bool ascii_is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool ascii_is_letter(char byte)
{
    return ascii_lower(byte) >= 'a' && ascii_lower(byte) <= 'z';
}

/* NULL gives the empty span. */
static inline struct span span_view_string(const char *string)
{
    return (struct span){string, string ? strlen(string) : 0};
}

/* The first `count` bytes, or all if there are fewer. */
static inline struct span span_first(struct span span, size_t count)
{
    return (struct span){span.ptr, count < span.len ? count : span.len};
}

/* What follows the first `count` bytes; empty if there are fewer. */
static inline struct span span_skip(struct span span, size_t count)
{
    count = count < span.len ? count : span.len;
    return count ? (struct span){span.ptr + count, span.len - count} : span;
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

/* "nocase" means ASCII case, whatever the locale. */
static inline bool span_equal_nocase(struct span a, struct span b)
{
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (a.ptr[i] != b.ptr[i] && ascii_lower(a.ptr[i]) != ascii_lower(b.ptr[i]))
            return false;
    return true;
}

/* How many bytes at the start are in `set`, which has an entry for each byte value. */
static inline size_t span_count_leading(struct span span, const bool set[static 256])
{
    size_t count = 0;
    while (count < span.len && set[(uint8_t)span.ptr[count]])
        count++;
    return count;
}

static inline bool span_starts_with(struct span span, struct span prefix)
{
    return span_equal(span_first(span, prefix.len), prefix);
}

bool span_starts_with_nocase(struct span span, struct span prefix);
bool span_ends_with(struct span span, struct span suffix);

/* Removes `prefix` if `span` starts with it, and says whether it did. */
bool span_drop_prefix(struct span *span, struct span prefix);

/* These return an offset, or SPAN_NOT_FOUND. */
size_t span_find_byte(struct span span, char byte);
size_t span_find(struct span span, struct span needle);

bool span_has_byte(struct span span, char byte);
bool span_contains(struct span span, struct span needle);

bool span_is_among(struct span span, const char *const *strings, size_t count);

/* Drops spaces, tabs, CRs and LFs from both ends. */
struct span span_trim(struct span span);

/* Splits at the first `separator`. Without one it returns false, with everything in `before` and nothing in `after`. */
bool span_split(struct span span, char separator, struct span *before, struct span *after);

/* Moves the next item of a list from `rest` to `item`; false once `rest` is empty. "a,,b," has "a", "" and "b". */
bool span_next(struct span *rest, char separator, struct span *item);

/* Accepts one or more decimal digits, and nothing else, that spell at most `max`. */
MUST_USE bool span_parse_number(struct span text, uint64_t max, uint64_t *out);
