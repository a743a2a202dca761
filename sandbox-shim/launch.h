/* The half of the shim that stays outside: it starts pid 1 in new namespaces, and outlives it. */
#pragma once

#include "sandbox-shim/sandbox.h"

/* Like fork(), but the child is pid 1 of new namespaces, has taken on the identity, and dies with its parent. A child
 * that cannot get so far tells the keeper why, and exits. The parent must keep `lifeline` open. */
MUST_USE pid_t launch_init(const struct identity *identity, int *lifeline, struct error *error);

/* Returns once the sandbox is gone. If it returns true, answering the keeper was up to pid 1. */
MUST_USE bool launch_sandbox(const struct sandbox_spec *spec, const struct survey *survey, struct arena *arena,
                             struct error *error);

/* Ends a process of the shim, and tells the keeper of `error` unless all is well. No exit handler runs: a confined
 * process could not serve a leak checker's. */
_Noreturn void launch_exit(bool is_well, const struct error *error);
