/* Answers one proxy's requests for fresh secrets from the supplies of its task's credentials. */
#pragma once

#include "gateway/keeper/supply.h"

/* Start from all zeros, with `channel` set. */
struct lender {
    int channel;
    struct loan {
        struct supply_waiter waiter;
        struct lender *lender;
    } loans[POLICY_MAX_CREDENTIALS];
};

/* Takes a PROXY_LEASE_WANTED. `supplies` has POLICY_MAX_CREDENTIALS items, and NULL for each that the task lacks. */
void lender_hear(struct lender *lender, struct supply *const *supplies, struct parcel *parcel);

/* Stops waiting for the supplies. */
void lender_stop(struct lender *lender);
