/* Finds a cgroup to make a task's in, without taking the task out of any limit that its caller is under. */
#pragma once

#include "base/arena.h"

struct site {
    const char *folder; /* NULL if there is none */
    uint64_t pids_left; /* under the limits of the caller's cgroups that do not lie above it */
};

bool site_has_v2(void);

/* The caller's own cgroup in the v1 hierarchy of that controller. */
struct site site_find_v1(const char *controller, struct arena *arena);

/* One whose children have the memory and pids controllers, and cpu where that is wanted and to be had. A process can
 * enter a cgroup only from near by, so this may move pid 1, whose id it then reads from the channel. */
struct site site_find_v2(int limits_channel, bool wants_cpu, struct arena *arena);
