/* Counts what tasks' records tell, for Prometheus. A label is a policy's name or a word from a fixed set, so no client
 * or workload can add a series. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* All zeros is a set with no policy yet. */
struct metrics {
    struct counters **items;
    size_t count;
    struct arena arena;
};

/* The counters of one client's tasks under that policy or, if `owner` is NULL, of all clients' tasks. What is added to
 * the first is added to the second too. They last as long as the set. */
struct counters *metrics_counters(struct metrics *metrics, const char *policy, const char *owner);

void counters_add_start(struct counters *counters);
void counters_add_record(struct counters *counters, struct span record);
void counters_add_end(struct counters *counters, const char *ended_by);

/* In the text format. `owner` is as above. The second is for a series with no label. */
void metrics_append(const struct metrics *metrics, const char *owner, struct buffer *out);
void metrics_append_one(struct buffer *out, const char *name, const char *help, uint64_t value);

void metrics_free(struct metrics *metrics);
