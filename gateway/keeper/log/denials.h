/* Tallies a task's distinct denials from its records, for the summary and the result. */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"

/* All zeros is an empty tally. */
struct denials {
    struct denial **items; /* in the order in which they first came */
    size_t count;
    uint64_t unlisted; /* attempts beyond the number of distinct ones that are kept */
    uint64_t observed; /* requests that only the mode let through */
    struct map by_key;
    struct map reached_hosts; /* of the items that are no lookups, and of quiet denials */
    size_t quiet_count;
    struct arena arena;
};

/* Takes any record, and passes quickly over those that are not denials. */
void denials_count(struct denials *denials, struct span record);

/* Appends lines for a person; nothing if there is no denial. */
void denials_append_summary(const struct denials *denials, struct buffer *out);

/* Emits the member "denials". */
void denials_emit(const struct denials *denials, struct buffer *out);

/* What a denying record tried: "GET https://example.com/a", say. It is the workload's text, unquoted. */
void denials_append_attempt(struct buffer *out, const json_t *record, size_t max_path_bytes);
enum { DENIALS_SHORT_PATH_BYTES = 200 };

void denials_free(struct denials *denials);
