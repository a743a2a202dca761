/* Opens the ledger that a gateway's config names. */
#pragma once

#include "gateway/keeper/ledger/ledger.h"
#include "gateway/keeper/serve/config.h"

/* In the store under `limits:`, whose password it reads, or else in the state folder. */
MUST_USE bool store_open(struct event_base *events, const struct config *config, struct ledger **out,
                         struct error *error);
