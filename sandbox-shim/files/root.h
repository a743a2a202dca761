/* Builds the sandbox's file system from a plan, in pid 1. */
#pragma once

#include "sandbox-shim/files/plan.h"

/* Applies the steps and makes the result this namespace's root. Nothing else of the host stays mounted. `stage` gets a
 * descriptor of the tmpfs behind all that is writable and thrown away. */
MUST_USE bool root_enter(const struct plan *plan, uint64_t disk_bytes, int *stage, struct error *error);

/* Adds the files that were not known in time for the plan, and makes the root itself read-only. */
MUST_USE bool root_seal(const struct sandbox_files *files, struct arena *arena, struct error *error);
