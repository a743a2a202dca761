/* All that is settled about a sandbox before its namespaces exist. */
#pragma once

#include "base/landlock.h"
#include "sandbox-shim/files/plan.h"

struct sandbox {
    const struct sandbox_spec *spec;
    struct identity identity;
    struct plan plan;
    struct landlock second_wall;
    struct arena *arena;
};
