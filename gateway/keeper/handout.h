/* What a workload may be given in the place of its task's secrets. */
#pragma once

#include "rules/policy.h"

struct handout {
    struct span *placeholders;    /* in the policy's order; empty for a credential that is absent */
    struct string_list variables; /* NAME=placeholder */
    struct span extra_roots;      /* in PEM; see certs/trust.h */
};
