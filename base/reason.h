/* The reasons for which a request is refused or fails, as clients and the audit log see them. */
#pragma once

#include "base/span.h"

/* Where several refusals apply, the first in this order is the one given. */
enum reason {
    REASON_NONE,
    REASON_MALFORMED,
    REASON_NAME_MISMATCH,
    REASON_OUT_OF_SCOPE,
    REASON_DENY_RULE,
    REASON_NOT_ALLOWED,
    REASON_FOREIGN_CREDENTIAL,
    REASON_NOT_APPROVED,
    REASON_BUDGET,
    REASON_RATE,
    REASON_PRIVATE_ADDRESS,
    /* Failures, as opposed to refusals. */
    REASON_UPSTREAM_ERROR,
    REASON_CREDENTIAL_ERROR,
    REASON_STORE_UNAVAILABLE,
    REASON_COUNT,
};

/* "not-allowed", say. Empty for REASON_NONE. */
const char *reason_name(enum reason reason);
