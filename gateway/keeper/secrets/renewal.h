/* Turns a credential's stock into the lease that a proxy gets, as the table of kinds directs. */
#pragma once

#include "gateway/keeper/secrets/stock.h"

/* What a renewal works with. All is borrowed. */
struct renewal {
    const struct policy_credential *credential;
    const struct view *view;
    const struct upstream_names *names;
    const struct upstream_access *access;
};

/* Checks a new stock as far as that can be done without the network, and gives the first lease. For a kind that
 * fetches tokens, that is one which has run out. */
MUST_USE bool renewal_begin(const struct renewal *renewal, struct stock *stock, struct lease *out, struct error *error);

/* Whether `renewal_run` may wait, for a command or a server. It must then run in a worker. */
bool renewal_is_slow(const struct renewal *renewal, const struct stock *stock);

/* The stock may change even if it fails. */
MUST_USE bool renewal_run(const struct renewal *renewal, struct stock *stock, struct lease *out, struct error *error);
