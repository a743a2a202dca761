#include "base/cursor.h"

struct span cursor_bytes(struct cursor *cursor, size_t count)
{
    if (count > cursor->rest.len) {
        *cursor = (struct cursor){.failed = true};
        return SPAN("");
    }
    struct span bytes = span_first(cursor->rest, count);
    cursor->rest = span_skip(cursor->rest, count);
    return bytes;
}

uint64_t cursor_number(struct cursor *cursor, size_t width)
{
    struct span bytes = cursor_bytes(cursor, width);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.len; i++)
        value = value << 8 | (uint8_t)bytes.ptr[i];
    return value;
}

struct span cursor_counted(struct cursor *cursor, size_t width)
{
    return cursor_bytes(cursor, cursor_number(cursor, width));
}
