#include "gateway/keeper/alerts/round.h"

#include "base/clock.h"
#include "base/map.h"
#include "gateway/audit/member.h"

enum { GROUPS_PER_KIND = 100, READING_US = 250 * 1000, MAX_RECORDS = 1000 };

/* A record joins a group at the first of these levels where it finds one, or room for one. Each kind of alert has its
 * own room. */
static const struct level {
    const char *name; /* for `grouped` */
    const char *keys[10];
} levels[] = {
    {NULL, {"event", "host", "port", "protocol", "method", "path", "credential", "program", "limit"}},
    {"host", {"host"}},
    {"reason", {NULL}},
};

struct round {
    struct arena arena;
    struct map groups; /* to the alert */
    struct map sizes;  /* from a level and a kind to its number of groups */
    struct buffer key;
    json_t *alerts;
};

static bool make_room(struct round *round, struct span level_and_kind)
{
    size_t *size = map_get(&round->sizes, level_and_kind);
    if (!size)
        map_put(&round->sizes, arena_copy(&round->arena, level_and_kind),
                size = arena_alloc(&round->arena, 1, sizeof *size));
    return ++*size <= GROUPS_PER_KIND;
}

/* Gives the length of the key's first part, which names the level and the kind. */
static size_t spell_key(struct buffer *key, const struct level *level, const json_t *record)
{
    buffer_clear(key);
    buffer_append_byte(key, (char)(level - levels));
    buffer_append_string(key, alert_kind(record));
    size_t length = buffer_size(key);
    for (const char *const *name = level->keys; *name; name++) {
        buffer_append_byte(key, '\0');
        buffer_append_string(key, member_text(record, *name));
        buffer_append_decimal(key, member_number(record, *name));
    }
    return length;
}

static void join(json_t *group, const struct level *level, const json_t *record)
{
    uint64_t count = alert_count(group) + alert_count(record);
    json_object_set_new(group, "count", json_integer((json_int_t)count));
    json_object_set(group, "last_seq", json_object_get(record, "seq"));
    if (level->name && !json_object_get(group, "grouped"))
        json_object_set_new(group, "grouped", json_string(level->name));
}

static void add_grouped(struct round *round, const struct feed *feed, json_t *record)
{
    for (const struct level *level = levels; level < levels + COUNT(levels); level++) {
        size_t first_part = spell_key(&round->key, level, record);
        struct span key = buffer_view(&round->key);
        json_t *group = map_get(&round->groups, key);
        if (group) {
            join(group, level, record);
            return;
        }
        if (make_room(round, span_first(key, first_part))) {
            feed_complete(feed, record);
            json_array_append(round->alerts, record);
            map_put(&round->groups, arena_copy(&round->arena, key), record);
            return;
        }
    }
}

static json_t *collect_grouped(struct feed *feed)
{
    struct round round = {.alerts = json_array()};
    uint64_t end_us = clock_steady_us() + READING_US;
    for (json_t *record; clock_steady_us() < end_us && (record = feed_next(feed)); json_decref(record))
        add_grouped(&round, feed, record);

    json_t *sorted = json_array();
    for (int severity = SEVERITY_HIGH; severity >= SEVERITY_INFO; severity--)
        for (size_t i = 0; i < json_array_size(round.alerts); i++)
            if ((int)alert_severity(json_array_get(round.alerts, i)) == severity)
                json_array_append(sorted, json_array_get(round.alerts, i));
    json_decref(round.alerts);
    map_free(&round.groups);
    map_free(&round.sizes);
    buffer_free(&round.key);
    arena_free(&round.arena);
    return sorted;
}

json_t *round_collect(struct feed *feed)
{
    if (!feed->receiver->wants_all)
        return collect_grouped(feed);
    json_t *records = json_array();
    for (json_t *record; json_array_size(records) < MAX_RECORDS && (record = feed_next(feed));) {
        feed_complete(feed, record);
        json_array_append_new(records, record);
    }
    return records;
}
