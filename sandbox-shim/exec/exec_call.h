/* Reads what a process that waits in execve or execveat is about to run. */
#pragma once

#include <linux/seccomp.h>

#include "base/sandbox_events.h"

/* False if the call names a file that certainly does not exist. Otherwise `out` has all that could be read. */
MUST_USE bool exec_call_read(const struct seccomp_notif *call, struct arena *arena, struct sandbox_exec *out);
