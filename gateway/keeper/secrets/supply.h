/* Holds one credential's long-lived secrets, and lends its current lease to all who ask. However many tasks and
 * requests are waiting, one renewal serves them. It knows nothing of any one task. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "gateway/keeper/secrets/renewal.h"

struct supply;

/* Reads the sources, which may take as long as their commands do. All that `renewal` points to must outlive the
 * supply, and `view` is the same view. An error's cause starts with the place in the policy. */
MUST_USE enum secret_finding supply_open(struct event_base *events, const struct renewal *renewal,
                                         struct secret_answers *answers, struct view *view, struct supply **out,
                                         struct error *error);

/* The supplies of one gateway, of all its policies and their editions. All zeros is none. */
LIST_HEAD(supplies, supply);

/* For a new supply. From now on it shares its renewals with those of `all` that would make the same ones, and a refresh
 * token with those that have the same, since that may work only once. It starts with what they have fetched. */
void supply_join(struct supply *supply, struct supplies *all);

/* Whether a renewal of its own is under way, which others may be waiting for. */
bool supply_is_busy(const struct supply *supply);

/* The latest, which may have run out. */
const struct lease *supply_lease(const struct supply *supply);

/* Whether `text` holds one of the secrets, or a line of a private key. */
bool supply_shows_in(const struct supply *supply, struct span text);

/* Start from all zeros, with `done` set. */
struct supply_waiter {
    /* One of the two is NULL. It may run inside `supply_ask`. */
    void (*done)(struct supply_waiter *waiter, const struct lease *lease, const struct error *failure);
    bool is_waiting;
    LIST_ENTRY(supply_waiter) in_supply;
};

/* Renews the lease if that is due. Both are harmless to repeat. */
void supply_ask(struct supply *supply, struct supply_waiter *waiter);
void supply_cancel(struct supply_waiter *waiter);

/* Nobody may be waiting. A renewal that may bring a new refresh token for a file is waited for. */
void supply_close(struct supply **supply);
