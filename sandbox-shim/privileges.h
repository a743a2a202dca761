/* Gives up the capabilities that the shim is born with. */
#pragma once

#include "base/error.h"

/* For pid 1, at its birth: it keeps its own, but no program that starts under it can have any. */
MUST_USE bool privileges_empty_bounding_set(struct error *error);

/* For pid 1, once the sandbox is built: keeps what serving the packet queue and reading a caller's arguments need. */
MUST_USE bool privileges_keep_supervising(struct error *error);

/* For the shim of `attach`, once its network is wired: keeps what serving the packet queue needs, as `nobody` where it
 * was root and there is such a user, and can open no file. */
MUST_USE bool privileges_keep_networking(struct error *error);

/* For the workload: keeps nothing, and no program can gain anything. */
MUST_USE bool privileges_drop_all(struct error *error);
