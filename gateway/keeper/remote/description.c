#include "gateway/keeper/remote/description.h"

#include <jansson.h>

#include "gateway/audit/dump.h"

static const char *const doors[] = {"run", "proxy", "attach"};

static bool is_text(json_t *value)
{
    return json_is_string(value);
}

static bool is_wall(json_t *value)
{
    struct span name = span_view_string(json_string_value(value));
    return span_equal(name, SPAN("landlock")) || span_equal(name, SPAN("covered-at-start"));
}

static bool is_mount(json_t *value)
{
    const char *source, *target, *mode;
    if (json_unpack(value, "{s:s, s:s, s:s !}", "source", &source, "target", &target, "mode", &mode) != 0)
        return false;
    return strcmp(mode, "ro") == 0 || strcmp(mode, "rw") == 0 || strcmp(mode, "scratch") == 0;
}

static bool are_mounts(json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_mount(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static bool are_limits(json_t *value)
{
    const char *name, *enforcer;
    json_t *limit;
    double max;
    json_object_foreach (value, name, limit)
        if (!json_is_null(limit) && json_unpack(limit, "{s:F, s:s !}", "max", &max, "by", &enforcer) != 0)
            return false;
    return json_is_object(value);
}

/* So no client can make a record that breaks the schema, or hide the start of another record in one. */
static const struct {
    const char *key;
    bool (*fits)(json_t *value);
} members[] = {
    {"cwd", is_text},       {"mounts", are_mounts}, {"home", is_text},  {"host_sockets", is_wall},
    {"limits", are_limits}, {"listen", is_text},    {"netns", is_text}, {"interface", is_text},
};

void description_emit(struct span json, struct buffer *record)
{
    json_auto_t *description = json_loadb(json.ptr, json.len, JSON_REJECT_DUPLICATES, NULL);
    for (size_t i = 0; i < COUNT(members); i++) {
        json_t *value = json_object_get(description, members[i].key);
        if (!members[i].fits(value))
            continue;
        buffer_printf(record, ",\"%s\":", members[i].key);
        dump_append(record, value);
    }
}

const char *description_find_door(const char *name)
{
    for (size_t i = 0; i < COUNT(doors); i++)
        if (strcmp(name, doors[i]) == 0)
            return doors[i];
    return NULL;
}
