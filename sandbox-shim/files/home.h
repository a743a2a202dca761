/* Puts the seeds in the home, and brings in a home that lasts.
 *
 * Such a home holds whatever earlier tasks left, and another task may be changing it right now. So the sandbox is built
 * and guarded in an empty home that lies on top of it. Only finished mounts are then carried down, and no link in it is
 * ever followed. */
#pragma once

#include "sandbox-shim/sandbox.h"

/* Call it once the root is sealed. With a home that lasts, the workload must be confined only afterwards. */
MUST_USE bool home_furnish(const struct sandbox *sandbox, struct error *error);
