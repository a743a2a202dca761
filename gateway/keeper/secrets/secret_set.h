/* All that the credentials and receivers of one policy draw on. Any number of tasks can share it. */
#pragma once

#include "gateway/keeper/alerts/sink.h"
#include "gateway/keeper/secrets/supply.h"

/* Starts as all zeros, and must not move. Texts live in the view's arena. */
struct secret_set {
    struct upstream_access access;
    struct supply *supplies[POLICY_MAX_CREDENTIALS]; /* NULL for an optional credential that is absent */
    struct sinks sinks;
};

/* Reads every secret. The policy and the view must outlive the secret set. An error's cause starts with the place in
 * the policy. `out` needs closing also after a failure. */
MUST_USE bool secret_set_open(struct event_base *events, const struct policy *policy, struct secret_answers *answers,
                              struct view *view, struct secret_set *out, struct error *error);

/* The part of that which the keeper needs to reach servers itself. */
MUST_USE bool secret_set_find_access(const struct policy_upstream *upstream, struct view *view,
                                     struct upstream_access *out, struct error *error);

/* See `supply_join`. */
void secret_set_join(struct secret_set *secrets, struct supplies *all);

/* Whether a renewal is under way, which closing might wait for. */
bool secret_set_is_busy(const struct secret_set *secrets);

void secret_set_close(struct secret_set *secrets);
