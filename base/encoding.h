/* Hex, Base64 and percent encoding. A call that has an `out` appends to it. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* 0 to 15, or -1 if `digit` is not a hex digit. */
int hex_digit_value(char digit);

/* Lower case. */
void hex_encode(struct buffer *out, struct span bytes);

/* RFC 4648's standard alphabet, padded. */
void base64_encode(struct buffer *out, struct span bytes);

/* The URL alphabet, not padded. */
void base64url_encode(struct buffer *out, struct span bytes);

/* Accepts either alphabet, padded or not, and no other bytes. */
MUST_USE bool base64_decode(struct buffer *out, struct span text);

/* Encodes all but RFC 3986's unreserved characters. */
void percent_encode(struct buffer *out, struct span bytes);

/* A "%" that two hex digits do not follow stands for itself, as lenient servers read it. */
void percent_decode(struct buffer *out, struct span text);

/* The same for a name or a value of a query or a form, where "+" is a space. The result has a NUL after it. */
struct span form_decode(struct span text, struct arena *arena);
