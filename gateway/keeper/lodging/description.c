#include "gateway/keeper/lodging/description.h"

#include <jansson.h>

#include "base/memory.h"

static const char *const doors[] = {"run", "proxy", "attach"};

static const struct {
    const char *key;
    json_type type;
} members[] = {
    {"cwd", JSON_STRING},    {"mounts", JSON_ARRAY},  {"home", JSON_STRING},  {"host_sockets", JSON_STRING},
    {"limits", JSON_OBJECT}, {"listen", JSON_STRING}, {"netns", JSON_STRING}, {"interface", JSON_STRING},
};

void description_emit(struct span json, struct buffer *record)
{
    json_auto_t *description = json_loadb(json.ptr, json.len, JSON_REJECT_DUPLICATES, NULL);
    for (size_t i = 0; i < COUNT(members); i++) {
        const json_t *value = json_object_get(description, members[i].key);
        if (!value || json_typeof(value) != members[i].type)
            continue;
        /* With sorted keys no object in it can pass for the start of a record, which has "v" before "task". */
        CLEANUP(memory_free)
        char *text =
            memory_require(json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_SORT_KEYS | JSON_ENCODE_ANY));
        buffer_printf(record, ",\"%s\":%s", members[i].key, text);
    }
}

const char *description_find_door(const char *name)
{
    for (size_t i = 0; i < COUNT(doors); i++)
        if (strcmp(name, doors[i]) == 0)
            return doors[i];
    return NULL;
}
