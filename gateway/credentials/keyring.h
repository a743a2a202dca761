/* A task's credentials as the proxy holds them: judges the keys in a request, and puts the real ones in. */
#pragma once

#include "gateway/credentials/scrub.h"
#include "gateway/credentials/sigv4_claim.h"
#include "rules/decide.h"

struct keyring;

struct keyring_finding {
    enum reason reason;      /* none, malformed, out-of-scope or foreign-credential: the first that applies */
    size_t credential;       /* with a reason: the index of the credential concerned */
    const char *explanation; /* with a reason: a sentence in the arena, which quotes no value */
    uint64_t used;           /* without one: the credentials that `keyring_inject` will put in */
    /* Without one, if an AWS key is among those: what to sign, in the arena, and whose key to sign it with. */
    const struct sigv4_claim *claim;
    size_t signer;
};

/* `policy` must outlive the keyring. Until a credential is set, it only keeps other keys off its hosts. */
struct keyring *keyring_new(const struct policy *policy);

/* Copies both. The lease may be one with no secret yet, which must be renewed before a request uses it. */
void keyring_set(struct keyring *keyring, size_t index, struct span placeholder, const struct lease *lease);

/* Copies the lease. The old secrets are still scrubbed. */
void keyring_renew(struct keyring *keyring, size_t index, const struct lease *lease);

/* Valid until it is renewed. */
const struct lease *keyring_lease(const struct keyring *keyring, size_t index);

/* For every request, on any host, whatever the rules say of it. Changes nothing. */
MUST_USE struct keyring_finding keyring_examine(const struct keyring *keyring, const struct verdict *verdict,
                                                const struct http_head *request, struct arena *arena);

/* For a request in which `keyring_examine` found no fault. Swaps the placeholders, sets `always` headers and drops
 * cookies. The target may hold a secret afterwards, in its query. A claim is left for `sigv4_sign`. */
void keyring_inject(const struct keyring *keyring, const struct verdict *verdict, struct http_head *request,
                    struct arena *arena);

/* Drops the fields that could carry someone else's key from a request's trailers. */
void keyring_clean_trailers(const struct keyring *keyring, const struct verdict *verdict, struct http_fields *trailers);

/* What to scrub from the response, or NULL if the request is to none of the credentials' hosts. */
const struct scrub_patterns *keyring_patterns(const struct keyring *keyring, const struct verdict *verdict);

void keyring_free(struct keyring **keyring);
