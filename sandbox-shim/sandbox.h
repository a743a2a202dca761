/* All that is settled about a sandbox before its namespaces exist. */
#pragma once

#include "sandbox-shim/files/plan.h"

struct sandbox {
    const struct sandbox_spec *spec;
    struct identity identity;
    struct plan plan;
    struct arena *arena;
};
