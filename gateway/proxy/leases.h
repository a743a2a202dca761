/* Keeps the keyring's secrets fresh: asks the keeper for a new lease when a request finds the old one due, and holds
 * the requests that find it run out. */
#pragma once

#include <openssl/ssl.h>
#include <sys/queue.h>

#include "base/parcel.h"

struct proxy;
struct leases;

/* Start from all zeros, with `done` set. */
struct lease_waiter {
    /* Comes from the loop. `failure` is NULL if the keyring now has all that was missing. */
    void (*done)(struct lease_waiter *waiter, const struct error *failure);
    uint64_t missing; /* credentials; 0 unless it is waiting */
    TAILQ_ENTRY(lease_waiter) in_leases;
};

/* The proxy must have its journal, its keyring and its dialer. Fails for a client certificate that cannot be used. */
MUST_USE bool leases_new(struct proxy *proxy, struct leases **out, struct error *error);

/* Takes a PROXY_LEASE or a PROXY_LEASE_REFUSED, and wakes those that wait for it. */
void leases_hear(struct leases *leases, struct parcel *parcel);

/* True if the set of credentials can be used at once. Otherwise the waiter waits. */
MUST_USE bool leases_check(struct leases *leases, uint64_t credentials, struct lease_waiter *waiter);

/* Harmless if it is not waiting. */
void leases_cancel(struct leases *leases, struct lease_waiter *waiter);

/* The TLS context that shows the client certificate among the credentials, or NULL. A new certificate has a new one. */
SSL_CTX *leases_tls(const struct leases *leases, uint64_t credentials);
