/* Tells of a task's limits, in its log and to the person who ran it. */
#pragma once

#include "base/limit.h"

/* Emits the `limits` of `task.start`. */
void limits_report_emit(const struct limit_set *set, struct buffer *out);

/* A line for each limit that was hit, with the way to raise it, and for one that had to be rounded. */
void limits_report_append_summary(const struct limit_set *set, const struct limit_hits *hits, bool has_gateway,
                                  struct buffer *out);
