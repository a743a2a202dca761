#include "gateway/audit/dump.h"

/* DEL is the one control that Jansson leaves as it is. It can stand only in a string. */
static int append_piece(const char *bytes, size_t size, void *out)
{
    struct span rest = {bytes, size};
    for (struct span before, after; span_split(rest, '\x7f', &before, &after); rest = after) {
        buffer_append(out, before);
        buffer_append_string(out, "\\u007f");
    }
    buffer_append(out, rest);
    return 0;
}

void dump_append(struct buffer *out, const json_t *value)
{
    json_dump_callback(value, append_piece, out,
                       JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(13));
}
