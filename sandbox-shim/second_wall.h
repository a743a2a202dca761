/* Says again with Landlock what the namespaces and mounts say, and closes the host's Unix sockets, which they cannot.
 */
#pragma once

#include "sandbox-shim/sandbox.h"

/* Confines this process, as far as the kernel has Landlock. Call it in the new root, with no_new_privs set. */
MUST_USE bool second_wall_raise(const struct sandbox *sandbox, struct error *error);
