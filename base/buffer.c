#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

enum { MIN_CAPACITY = 512 };

void buffer_make_room(struct buffer *buffer, size_t count)
{
    size_t size = buffer_size(buffer);
    if (buffer->data && buffer->start) {
        memmove(buffer->data, buffer->data + buffer->start, size);
        buffer->start = 0;
        buffer->end = size;
    }
    /* Room for the contents twice over keeps the cost of moving them constant per byte. */
    size_t wanted = count > SIZE_MAX / 2 ? SIZE_MAX : 2 * size + count;
    if (buffer->data && wanted <= buffer->capacity)
        return;
    buffer->capacity = wanted > MIN_CAPACITY ? wanted : MIN_CAPACITY;
    buffer->data = memory_resize(buffer->data, buffer->capacity, 1);
}

void buffer_append_string(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, span_view_string(string));
}

void buffer_append_decimal(struct buffer *buffer, uint64_t number)
{
    char digits[20];
    size_t first = sizeof digits;
    do
        digits[--first] = (char)('0' + number % 10);
    while (number /= 10);
    buffer_append(buffer, (struct span){digits + first, sizeof digits - first});
}

void buffer_append_big_endian(struct buffer *buffer, uint64_t number, size_t width)
{
    while (width--)
        buffer_append_byte(buffer, (char)(number >> (8 * width)));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    CLEANUP(memory_free) char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    buffer_append(buffer, (struct span){memory_require(length < 0 ? NULL : text), (size_t)length});
}

const char *buffer_view_string(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data + buffer->start;
}

void buffer_consume(struct buffer *buffer, size_t count)
{
    if (count < buffer_size(buffer))
        buffer->start += count;
    else
        buffer_clear(buffer);
}

void buffer_clear(struct buffer *buffer)
{
    buffer->start = buffer->end = 0;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_wipe(struct buffer *buffer)
{
    if (buffer->data)
        explicit_bzero(buffer->data, buffer->capacity);
    buffer_free(buffer);
}
