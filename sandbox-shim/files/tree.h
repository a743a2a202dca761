/* Copies of mounts, held by a descriptor until they are attached. Calls without an `error` set errno. */
#pragma once

#include "sandbox-shim/files/plan.h"

/* Copies the mounts at and below `path`, which may be "" for `folder` itself. The copy honours no setuid bit or file
 * capability, gets the MOUNT_ATTR_ `attributes`, and sees nothing that the host mounts later. -1 on failure. */
MUST_USE int tree_copy(int folder, const char *path, uint64_t attributes);

/* Here too `path` may be "". A link at its end is not followed. */
MUST_USE bool tree_attach(int tree, int folder, const char *path);

/* Fills `step->tree`, unless it is open already or the step shows nothing of the host. */
MUST_USE bool tree_open_source(struct step *step, struct error *error);

/* Open with openat2's RESOLVE_ flags. A rename anywhere on the machine makes the kernel give up on a "..". The first
 * then fails with EAGAIN. The second tries again, so it is not for a path of the workload's, which could keep it at
 * that. */
MUST_USE int tree_try_path(int folder, const char *path, uint64_t resolve);
MUST_USE int tree_open_path(int folder, const char *path, uint64_t resolve);
