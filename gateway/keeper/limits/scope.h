/* Asks systemd for a cgroup that is ours to manage. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

/* The cgroup below which systemd would put the scope, as /proc/PID/cgroup spells it. NULL if it is not there to ask. */
const char *scope_destination(struct arena *arena);

/* Returns once `pid` is in a new scope with the memory and pids controllers delegated, and cpu if that is wanted.
 * systemd removes it when its last process has gone. */
MUST_USE bool scope_start(pid_t pid, bool wants_cpu);
