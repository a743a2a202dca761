/* Finds and undoes percent and JSON escapes in text of unknown format. Encoders differ in which bytes they escape, so
 * the scrubber decodes the text instead of listing their spellings. */
#pragma once

#include "base/buffer.h"

enum escape_kind {
    ESCAPE_PERCENT,
    ESCAPE_JSON,
    /* Leaves \", \\ and escapes of what is not ASCII as they are. JSON is full of them, and few secrets hold any. */
    ESCAPE_JSON_RARE,
};

/* The offset of the first escape at or after `from`, or SPAN_NOT_FOUND. Those such as "\n", which can only stand for a
 * control character, do not count. */
size_t escapes_find(enum escape_kind kind, struct span text, size_t from);

/* Appends the decoded text to `out`. Unless `origins` is NULL it gets, for each decoded byte and for the end, the
 * offset in `text` from which that came; it has room for `text.len + 1`. */
void escapes_decode(enum escape_kind kind, struct span text, struct buffer *out, size_t *origins);
