/* Asks systemd for a cgroup that is ours to manage. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

/* The cgroup below which systemd would put the scope, as /proc/PID/cgroup spells it. NULL if it is not there to ask. */
const char *scope_destination(struct arena *arena);

/* Returns once `pid` is in a new, delegated scope, which systemd removes when its last process has gone. */
MUST_USE bool scope_start(pid_t pid);
