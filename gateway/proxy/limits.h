/* Holds the use of each credential to its rate. */
#pragma once

#include "rules/policy.h"

struct limits;

/* `policy` must outlive the limits. */
struct limits *limits_new(const struct policy *policy);
void limits_free(struct limits **limits);

struct limit_hit {
    size_t credential;
    uint64_t retry_after_seconds;
};

/* Charges one request to every credential in the mask or, if one of them is at its limit, to none. */
MUST_USE bool limits_charge(struct limits *limits, uint64_t credentials, uint64_t now_us, struct limit_hit *hit);

/* Undoes a charge, for a request that was refused after all. */
void limits_refund(struct limits *limits, uint64_t credentials);
