/* Writes compact JSON into a buffer, value by value, with commas where they belong.
 * `key` is a plain ASCII name inside an object, and NULL inside a list or for the outermost value. */
#pragma once

#include "base/buffer.h"

/* Any bytes will do: see `text_append_json`. */
void emit_span(struct buffer *out, const char *key, struct span value);
void emit_string(struct buffer *out, const char *key, const char *value); /* NULL gives null */
void emit_number(struct buffer *out, const char *key, uint64_t value);
void emit_bool(struct buffer *out, const char *key, bool value);
void emit_strings(struct buffer *out, const char *key, const char *const *values, size_t count);

/* A member of an object whose name, like its value, may be any bytes. */
void emit_pair(struct buffer *out, struct span name, struct span value);

void emit_object(struct buffer *out, const char *key);
void emit_object_end(struct buffer *out);
void emit_list(struct buffer *out, const char *key);
void emit_list_end(struct buffer *out);
