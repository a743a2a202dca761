/* Reads the members of a record, or of an answer, that Jansson has parsed. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

/* "" if it is absent, or no string. */
static inline const char *member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool member_is(const json_t *object, const char *key, const char *text)
{
    return strcmp(member_text(object, key), text) == 0;
}

/* 0 if it is absent, or no whole number. */
static inline json_int_t member_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
