/* A credential's secrets as the keeper lends them to a proxy, for a time. */
#pragma once

#include "base/parcel.h"
#include "base/secret.h"

#define LEASE_NEVER UINT64_MAX

/* What each kind of credential is made of. */
enum secret_part {
    PART_SECRET,   /* a key, an access token, a client secret or a private key */
    PART_IDENTITY, /* an AWS key's id, or a certificate chain */
    PART_TOKEN,    /* a session token, or a refresh token */
    PART_COUNT,
};

/* All zeros is a lease with no secret, which has run out. The times are `clock_steady_us`'s, or LEASE_NEVER. */
struct lease {
    struct secret *parts[PART_COUNT]; /* NULL for each that it lacks */
    uint64_t renew_us;                /* from then on, a request has a new lease fetched and does not wait for it */
    uint64_t end_us;                  /* from then on, it waits */
};

/* Shortens the lease to suit a secret that stops working `lifetime_us` after `start_us`. It leaves time for a renewal,
 * and for the last request to arrive. */
void lease_limit(struct lease *lease, uint64_t start_us, uint64_t lifetime_us);

struct lease lease_copy(const struct lease *lease);
bool lease_has_same_secrets(const struct lease *a, const struct lease *b);

void lease_pack(struct parcel *parcel, const struct lease *lease);
struct lease lease_unpack(struct parcel *parcel);

/* Leaves all zeros. */
void lease_free(struct lease *lease);
