#include "base/emit.h"

#include "base/text.h"

/* No value ends in an opening bracket or a newline, so the last byte says whether one came before. */
static void begin_value(struct buffer *out, const char *key)
{
    char last = buffer_size(out) ? out->data[out->end - 1] : '\n';
    if (last != '{' && last != '[' && last != '\n')
        buffer_append_byte(out, ',');
    if (!key)
        return;
    size_t length = strlen(key);
    char *room = buffer_reserve(out, length + 3);
    *room = '"';
    room = mempcpy(room + 1, key, length);
    room[0] = '"';
    room[1] = ':';
    buffer_commit(out, length + 3);
}

void emit_span(struct buffer *out, const char *key, struct span value)
{
    begin_value(out, key);
    text_append_json(out, value);
}

void emit_string(struct buffer *out, const char *key, const char *value)
{
    begin_value(out, key);
    if (value)
        text_append_json(out, span_view_string(value));
    else
        buffer_append(out, SPAN("null"));
}

void emit_number(struct buffer *out, const char *key, uint64_t value)
{
    begin_value(out, key);
    buffer_append_decimal(out, value);
}

void emit_bool(struct buffer *out, const char *key, bool value)
{
    begin_value(out, key);
    buffer_append(out, value ? SPAN("true") : SPAN("false"));
}

void emit_strings(struct buffer *out, const char *key, const char *const *values, size_t count)
{
    emit_list(out, key);
    for (size_t i = 0; i < count; i++)
        emit_string(out, NULL, values[i]);
    emit_list_end(out);
}

void emit_pair(struct buffer *out, struct span name, struct span value)
{
    emit_span(out, NULL, name);
    buffer_append_byte(out, ':');
    text_append_json(out, value);
}

void emit_object(struct buffer *out, const char *key)
{
    begin_value(out, key);
    buffer_append_byte(out, '{');
}

void emit_object_end(struct buffer *out)
{
    buffer_append_byte(out, '}');
}

void emit_list(struct buffer *out, const char *key)
{
    begin_value(out, key);
    buffer_append_byte(out, '[');
}

void emit_list_end(struct buffer *out)
{
    buffer_append_byte(out, ']');
}
