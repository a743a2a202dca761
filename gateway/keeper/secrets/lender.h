/* Answers one proxy's requests for fresh secrets from the supplies of its task's credentials. */
#pragma once

#include "gateway/keeper/process/outbox.h"
#include "gateway/keeper/secrets/secret_set.h"

/* Starts as all zeros. */
struct lender {
    struct outbox *proxy;
    const struct secret_set *first; /* that the task started with */
    struct loan {
        struct supply *supply; /* NULL for a credential that the task lacks */
        struct supply_waiter waiter;
        struct lender *lender;
    } loans[POLICY_MAX_CREDENTIALS];
};

/* `proxy` and `secrets` must outlive the lender. */
void lender_open(struct lender *lender, struct outbox *proxy, const struct secret_set *secrets);

/* Takes a PROXY_LEASE_WANTED. */
void lender_hear(struct lender *lender, struct parcel *parcel);

/* Turns to a secret set with the same credentials, and sends the proxy the secrets that differ. The first set still
 * serves for what this one lacks. */
void lender_restock(struct lender *lender, const struct secret_set *secrets);

/* Stops waiting for the supplies. */
void lender_stop(struct lender *lender);
