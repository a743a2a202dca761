/* Remembers the requests and connections that are open at a place in a log, for the records that refer to them. */
#pragma once

#include "base/map.h"
#include "gateway/audit/record.h"

/* Starts as all zeros. */
struct openings {
    struct map by_key;
    size_t held_bytes;
    struct record found;
    struct opening *closed; /* kept until the next call */
    struct buffer key;
};

/* Takes each record in turn. Gives the one that its `of` names, valid until the next call, or NULL. Those that were
 * opened while 16 MiB of others were open are not found. */
struct record *openings_follow(struct openings *openings, struct record *record);

void openings_free(struct openings *openings);
