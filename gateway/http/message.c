#include "gateway/http/message.h"

static char fold(char byte)
{
    return ascii_is_letter(byte) || ascii_is_digit(byte) ? ascii_lower(byte) : '_';
}

bool http_names_alike(struct span a, struct span b)
{
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (a.ptr[i] != b.ptr[i] && fold(a.ptr[i]) != fold(b.ptr[i]))
            return false;
    return true;
}

struct http_field *http_fields_find(const struct http_fields *fields, struct span name)
{
    for (size_t i = 0; i < fields->count; i++)
        if (span_equal_nocase(fields->items[i].name, name))
            return &fields->items[i];
    return NULL;
}

struct span http_fields_value(const struct http_fields *fields, struct span name)
{
    const struct http_field *field = http_fields_find(fields, name);
    return field ? field->value : SPAN("");
}

void http_fields_add(struct http_fields *fields, struct arena *arena, struct span name, struct span value)
{
    *ARENA_PUSH(arena, fields->items, fields->count) = (struct http_field){name, value};
}

static void remove_from(struct http_fields *fields, size_t first, struct span name)
{
    size_t kept = first;
    for (size_t i = first; i < fields->count; i++)
        if (!span_equal_nocase(fields->items[i].name, name))
            fields->items[kept++] = fields->items[i];
    fields->count = kept;
}

void http_fields_set(struct http_fields *fields, struct arena *arena, struct span name, struct span value)
{
    struct http_field *field = http_fields_find(fields, name);
    if (!field) {
        http_fields_add(fields, arena, name, value);
        return;
    }
    field->value = value;
    remove_from(fields, field - fields->items + 1, name);
}

struct http_fields http_fields_copy(const struct http_fields *fields, struct arena *arena)
{
    struct http_fields copy = {0};
    for (size_t i = 0; i < fields->count; i++)
        http_fields_add(&copy, arena, arena_copy(arena, fields->items[i].name),
                        arena_copy(arena, fields->items[i].value));
    return copy;
}

void http_fields_remove(struct http_fields *fields, struct span name)
{
    remove_from(fields, 0, name);
}

bool http_list_has(struct span list, struct span token)
{
    for (struct span item; span_next(&list, ',', &item);)
        if (span_equal_nocase(span_trim(item), token))
            return true;
    return false;
}

struct span http_target_path(struct span target)
{
    return span_first(target, span_find_byte(target, '?'));
}

struct span http_target_query(struct span target)
{
    return span_skip(target, http_target_path(target).len + 1);
}
