/* Reads JSON (RFC 8259) in place. It builds no tree, which for a hostile body would be many times its size. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum { JSON_MAX_DEPTH = 256, JSON_MAX_OPEN_KEYS = 1 << 20 };

/* Accepts one value with no key twice in an object. All the calls below take only text that has passed. */
MUST_USE bool json_check(struct span text, struct error *error);

/* These read from the front of `rest`, and move it on. */

/* Steps into the next value if it starts with `bracket`. */
MUST_USE bool json_enter(struct span *rest, char bracket);

/* Whether another item or member follows. If none does, it steps out. */
MUST_USE bool json_has_next(struct span *rest);

/* Gives the text of the next value, or of the next key. */
struct span json_take(struct span *rest);

/* A string's contents, or else the value as it is written. The result points into `value` or `scratch`. */
struct span json_text(struct span value, struct buffer *scratch);

static inline bool json_is_string(struct span value)
{
    return value.len && value.ptr[0] == '"';
}
