/* Repeats with Landlock what the namespaces and mounts say, and closes the host's Unix sockets, as they cannot.
 *
 * The rules are made once, before the workload runs, and serve each command of `lychgate exec` too. Later on, a mount's
 * path could lead wherever the workload has pointed it. */
#pragma once

#include "sandbox-shim/sandbox.h"

/* Sets `second_wall` to a ruleset with no rules yet, which all children share. */
MUST_USE bool second_wall_begin(struct sandbox *sandbox, struct error *error);

/* For the workload's first process, in the new root. */
MUST_USE bool second_wall_add_rules(const struct sandbox *sandbox, struct error *error);
