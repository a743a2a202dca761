/* Pid 1 of the sandbox: builds it from inside, and then watches over the workload. */
#pragma once

#include "sandbox-shim/sandbox.h"

/* Sends ENDED and returns true, or fails. Either way no other process of the sandbox is left. */
MUST_USE bool init_run(const struct sandbox *sandbox, struct error *error);
