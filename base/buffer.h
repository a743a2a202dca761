/* A growing queue of bytes: append at the back, consume from the front. */
#pragma once

#include "base/span.h"

/* All zeros is an empty buffer. Whoever fills one from untrusted input sets the limit on its size. */
struct buffer {
    char *data;
    size_t start, end, capacity;
};

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* Valid until the buffer is next appended to or freed. */
static inline struct span buffer_view(const struct buffer *buffer)
{
    return buffer->data ? (struct span){buffer->data + buffer->start, buffer_size(buffer)} : SPAN("");
}

/* The rare part of `buffer_reserve`. */
void buffer_make_room(struct buffer *buffer, size_t count);

/* Returns room for `count` more bytes, which `buffer_commit` then adds to the contents. */
static inline char *buffer_reserve(struct buffer *buffer, size_t count)
{
    if (!buffer->data || count > buffer->capacity - buffer->end)
        buffer_make_room(buffer, count);
    return buffer->data + buffer->end;
}

static inline void buffer_commit(struct buffer *buffer, size_t count)
{
    buffer->end += count;
}

static inline void buffer_append(struct buffer *buffer, struct span bytes)
{
    if (bytes.len == 0)
        return;
    memcpy(buffer_reserve(buffer, bytes.len), bytes.ptr, bytes.len);
    buffer_commit(buffer, bytes.len);
}

static inline void buffer_append_byte(struct buffer *buffer, char byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer_commit(buffer, 1);
}

void buffer_append_string(struct buffer *buffer, const char *string);
void buffer_append_decimal(struct buffer *buffer, uint64_t number);
void buffer_append_big_endian(struct buffer *buffer, uint64_t number, size_t width);
PRINTF(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* The contents with a NUL after them, valid as long as a view. */
const char *buffer_view_string(struct buffer *buffer);

void buffer_consume(struct buffer *buffer, size_t count);

/* Empties the buffer and keeps its memory. */
void buffer_clear(struct buffer *buffer);

/* Leaves an empty buffer, ready for use. */
void buffer_free(struct buffer *buffer);

/* As `buffer_free`, for a buffer that held a secret. */
void buffer_wipe(struct buffer *buffer);
