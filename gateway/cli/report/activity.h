/* Counts attempts over time, in a fixed number of slots that widen as the log goes on. */
#pragma once

#include <jansson.h>

#include "gateway/audit/record.h"

enum { ACTIVITY_SLOTS = 128 };

/* Starts as all zeros. */
struct activity {
    uint64_t start_ms, slot_ms;
    struct activity_slot {
        uint64_t allowed, denied;
    } slots[ACTIVITY_SLOTS];
    size_t slot_count;
    /* Parsing a time is slow, and most records share their second with the one before. */
    char stamp[sizeof "2027-01-02T09:00:00" - 1];
    uint64_t stamp_s;
};

void activity_add(struct activity *activity, struct record *record, struct activity_slot amounts);

/* Gives {"slot_ms": N, "slots": [[ALLOWED, DENIED]…]}. */
json_t *activity_describe(const struct activity *activity);
