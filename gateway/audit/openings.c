#include "gateway/audit/openings.h"

#include <stdlib.h>

#include "base/memory.h"

enum { MAX_HELD_BYTES = 16 << 20 };

struct opening {
    struct span key, json;
    char bytes[];
};

static struct span make_key(struct openings *openings, const struct record *record, const char *number)
{
    buffer_clear(&openings->key);
    buffer_append(&openings->key, record_value(record, "task"));
    buffer_append(&openings->key, record_value(record, number));
    return buffer_view(&openings->key);
}

static struct opening *take(struct openings *openings, struct span key)
{
    struct opening *opening = map_get(&openings->by_key, key);
    map_remove(&openings->by_key, key);
    openings->held_bytes -= opening ? opening->json.len : 0;
    return opening;
}

static void remember(struct openings *openings, const struct record *record)
{
    struct span key = make_key(openings, record, "seq");
    free(take(openings, key));
    struct opening *opening = memory_new(sizeof *opening + key.len + record->json.len);
    opening->key = (struct span){memcpy(opening->bytes, key.ptr, key.len), key.len};
    opening->json =
        (struct span){memcpy(opening->bytes + key.len, record->json.ptr, record->json.len), record->json.len};
    map_put(&openings->by_key, opening->key, opening);
    openings->held_bytes += opening->json.len;
}

struct record *openings_follow(struct openings *openings, struct record *record)
{
    memory_free(&openings->closed);
    if (!record_value(record, "of").len) {
        if (record_is(record, "verdict", "allow") && !record_is(record, "event", "dns") &&
            openings->held_bytes < MAX_HELD_BYTES)
            remember(openings, record);
        return NULL;
    }
    struct span key = make_key(openings, record, "of");
    const struct opening *opening = map_get(&openings->by_key, key);
    if (!opening)
        return NULL;
    if (record_is(record, "event", "response") || record_is(record, "event", "close"))
        openings->closed = take(openings, key);
    record_open(&openings->found, opening->json);
    return &openings->found;
}

void openings_free(struct openings *openings)
{
    size_t position = 0;
    for (struct opening *opening; (opening = map_next(&openings->by_key, &position));)
        free(opening);
    map_free(&openings->by_key);
    record_free(&openings->found);
    memory_free(&openings->closed);
    buffer_free(&openings->key);
}
