#include "base/reason.h"

static const char *const names[] = {
    [REASON_NONE] = "",
    [REASON_MALFORMED] = "malformed",
    [REASON_NAME_MISMATCH] = "name-mismatch",
    [REASON_OUT_OF_SCOPE] = "out-of-scope",
    [REASON_DENY_RULE] = "deny-rule",
    [REASON_NOT_ALLOWED] = "not-allowed",
    [REASON_FOREIGN_CREDENTIAL] = "foreign-credential",
    [REASON_NOT_APPROVED] = "not-approved",
    [REASON_BUDGET] = "budget",
    [REASON_RATE] = "rate",
    [REASON_PRIVATE_ADDRESS] = "private-address",
    [REASON_UPSTREAM_ERROR] = "upstream-error",
    [REASON_CREDENTIAL_ERROR] = "credential-error",
    [REASON_STORE_UNAVAILABLE] = "store-unavailable",
};

const char *reason_name(enum reason reason)
{
    return names[reason];
}
