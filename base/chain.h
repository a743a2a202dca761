/* The place that a task's hash chain of audit records has reached. */
#pragma once

#include "base/attributes.h"

enum { CHAIN_HASH_BYTES = 32 };

/* What the next record carries as `seq` and `prev`. All zeros is the start of a chain. */
struct chain {
    uint64_t seq;
    char prev[CHAIN_HASH_BYTES];
};
