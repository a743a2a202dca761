/* Settles a task's limits and what enforces each, and holds the cgroups that this takes. */
#pragma once

#include "base/limit.h"
#include "gateway/keeper/limits/cgroup.h"
#include "rules/policy.h"

/* Starts as all zeros. */
struct allotment {
    struct limit_set set;
    struct cgroup cgroups[LIMIT_COUNT];
    size_t cgroup_count;
    struct arena arena;
};

/* Cannot fail, since each limit has an enforcer that works anywhere. Sends the set to the shim, which starts no
 * workload without it. */
void allotment_make(struct allotment *allotment, const struct policy_sandbox *sandbox, bool has_terminal,
                    int limits_channel);

/* Removes the cgroups that killed keepers have left. */
void allotment_sweep(const struct allotment *allotment);

/* Once the workload has gone. */
void allotment_free(struct allotment *allotment);
