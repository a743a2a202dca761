/* The shim's part in each way of enforcing a limit. */
#pragma once

#include "base/limit.h"

/* What pid 1 has to go on when it looks at the limits. */
struct inspection {
    int stage; /* the tmpfs behind all that is writable and thrown away */
    uint64_t elapsed_ms;
    uint64_t next_in_ms; /* an enforcer lowers this to be asked again sooner */
};

/* Puts the calling process under the limits for good. Only the workload's first has the capabilities to get a
 * cgroup namespace of its own. */
MUST_USE bool enforcers_apply(const struct limit_set *set, bool is_first, struct error *error);

MUST_USE bool enforcers_is_hit(const struct limit_set *set, enum limit_kind kind, struct inspection *inspection);

/* The mount options of the stage. */
void enforcers_append_stage_options(uint64_t disk_bytes, struct buffer *out);
