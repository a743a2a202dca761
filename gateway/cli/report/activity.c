#include "gateway/cli/report/activity.h"

#include "base/clock.h"

static bool read_time(struct activity *activity, struct span time, uint64_t *out_ms)
{
    struct span stamp = span_first(time, sizeof activity->stamp);
    if (!span_parse_number(span_first(span_skip(time, stamp.len + 1), 3), 999, out_ms))
        return false;
    if (memcmp(stamp.ptr, activity->stamp, stamp.len) != 0) {
        if (!clock_parse(stamp, "%Y-%m-%dT%H:%M:%S", &activity->stamp_s))
            return false;
        memcpy(activity->stamp, stamp.ptr, stamp.len);
    }
    *out_ms += activity->stamp_s * 1000;
    return true;
}

static void add_to(struct activity_slot *slot, struct activity_slot amounts)
{
    slot->allowed += amounts.allowed;
    slot->denied += amounts.denied;
}

static void widen(struct activity *activity)
{
    for (size_t i = 1; i < ACTIVITY_SLOTS; i++) {
        add_to(&activity->slots[i / 2], activity->slots[i]);
        activity->slots[i] = (struct activity_slot){0};
    }
    activity->slot_ms *= 2;
    activity->slot_count = (activity->slot_count + 1) / 2;
}

void activity_add(struct activity *activity, struct record *record, struct activity_slot amounts)
{
    uint64_t time_ms;
    if (!read_time(activity, record_text(record, "time"), &time_ms))
        return;
    if (!activity->slot_ms) {
        activity->start_ms = time_ms;
        activity->slot_ms = 1;
    }
    uint64_t offset_ms = time_ms > activity->start_ms ? time_ms - activity->start_ms : 0;
    while (offset_ms / activity->slot_ms >= ACTIVITY_SLOTS)
        widen(activity);
    size_t index = offset_ms / activity->slot_ms;
    add_to(&activity->slots[index], amounts);
    activity->slot_count = index < activity->slot_count ? activity->slot_count : index + 1;
}

json_t *activity_describe(const struct activity *activity)
{
    json_t *slots = json_array();
    for (const struct activity_slot *slot = activity->slots; slot < activity->slots + activity->slot_count; slot++)
        json_array_append_new(slots, json_pack("[I, I]", (json_int_t)slot->allowed, (json_int_t)slot->denied));
    return json_pack("{s:I, s:o}", "slot_ms", (json_int_t)activity->slot_ms, "slots", slots);
}
