/* The half of the shim that stays outside: it starts pid 1 in new namespaces, and outlives it. */
#pragma once

#include <sched.h>

#include "base/sandbox_link.h"

enum {
    LAUNCH_NAMESPACES =
        CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP
};

/* Returns once the sandbox is gone. If it returns true, answering the keeper was up to pid 1. */
MUST_USE bool launch_sandbox(const struct sandbox_spec *spec, struct arena *arena, struct error *error);
