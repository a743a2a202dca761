/* Reads the answers that hand out short-lived secrets. A workload sees the errors, so none quotes the answer. */
#pragma once

#include "base/lease.h"

struct grant_answer {
    unsigned status;  /* HTTP's */
    struct span date; /* the Date header, or empty */
    struct span body;
    uint64_t asked_us; /* `clock_steady_us` just before the request was made */
    uint64_t asked_s;  /* the same moment, since 1970 */
};

/* Start from all zeros. Free it after a failure too, which may still bring a refresh token. */
struct grant {
    struct lease lease;
    struct secret *refresh_token; /* one that takes the place of the old, or NULL */
};

/* RFC 6749 section 5. */
MUST_USE bool grant_read_oauth2(const struct grant_answer *answer, struct grant *out, struct error *error);

MUST_USE bool grant_read_github_app(const struct grant_answer *answer, struct grant *out, struct error *error);

/* `body` is what an AWS `credential_process` printed. */
MUST_USE bool grant_read_aws_process(const struct grant_answer *answer, struct grant *out, struct error *error);

void grant_free(struct grant *grant);
