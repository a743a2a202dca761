#include "base/span.h"

bool span_starts_with_nocase(struct span span, struct span prefix)
{
    return span_equal_nocase(span_first(span, prefix.len), prefix);
}

bool span_ends_with(struct span span, struct span suffix)
{
    return span.len >= suffix.len && span_equal(span_skip(span, span.len - suffix.len), suffix);
}

bool span_drop_prefix(struct span *span, struct span prefix)
{
    if (!span_starts_with(*span, prefix))
        return false;
    *span = span_skip(*span, prefix.len);
    return true;
}

size_t span_find_byte(struct span span, char byte)
{
    const char *found = span.len ? memchr(span.ptr, byte, span.len) : NULL;
    return found ? (size_t)(found - span.ptr) : SPAN_NOT_FOUND;
}

size_t span_find(struct span span, struct span needle)
{
    if (needle.len == 0)
        return 0;
    const char *found = span.len ? memmem(span.ptr, span.len, needle.ptr, needle.len) : NULL;
    return found ? (size_t)(found - span.ptr) : SPAN_NOT_FOUND;
}

bool span_has_byte(struct span span, char byte)
{
    return span_find_byte(span, byte) != SPAN_NOT_FOUND;
}

bool span_contains(struct span span, struct span needle)
{
    return span_find(span, needle) != SPAN_NOT_FOUND;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

bool span_is_among(struct span span, const char *const *strings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (span_equal(span, span_view_string(strings[i])))
            return true;
    return false;
}

struct span span_trim(struct span span)
{
    while (span.len && is_blank(span.ptr[0]))
        span = span_skip(span, 1);
    while (span.len && is_blank(span.ptr[span.len - 1]))
        span.len--;
    return span;
}

bool span_split(struct span span, char separator, struct span *before, struct span *after)
{
    size_t at = span_find_byte(span, separator);
    *before = span_first(span, at);
    *after = span_skip(span, before->len + 1);
    return at != SPAN_NOT_FOUND;
}

bool span_next(struct span *rest, char separator, struct span *item)
{
    if (rest->len == 0)
        return false;
    span_split(*rest, separator, item, rest);
    return true;
}

bool span_parse_number(struct span text, uint64_t max, uint64_t *out)
{
    uint64_t value = 0;
    for (size_t i = 0; i < text.len; i++)
        if (!ascii_is_digit(text.ptr[i]) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, text.ptr[i] - '0', &value))
            return false;
    if (text.len == 0 || value > max)
        return false;
    *out = value;
    return true;
}
