/* One credential's secrets, in the forms in which the proxy sends them. */
#pragma once

#include "rules/policy.h"

/* All zeros is one with no secret. */
struct held_key {
    struct span placeholder;
    struct lease lease;
    struct secret *always; /* the whole value of the header that is always set, or NULL */
};

/* Copies the lease. `always` may be NULL. */
void held_key_renew(struct held_key *key, const struct secret_template *always, const struct lease *lease);

void held_key_free(struct held_key *key);
