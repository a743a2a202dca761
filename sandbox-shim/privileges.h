/* Gives up the capabilities that pid 1 is born with, in two stages. */
#pragma once

#include "base/error.h"

/* For pid 1, once the sandbox is built: keeps what serving the packet queue and reading a caller's arguments need. */
MUST_USE bool privileges_keep_supervising(struct error *error);

/* For the workload: keeps nothing, and no program can gain anything. */
MUST_USE bool privileges_drop_all(struct error *error);
