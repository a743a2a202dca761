/* Gathers from the host all that a task's policy points to, and checks that no secret would get into the sandbox. */
#pragma once

#include "base/proxy_link.h"
#include "gateway/keeper/alerts/alerts.h"
#include "gateway/keeper/order.h"
#include "gateway/keeper/supply.h"
#include "gateway/keeper/workspace/workspace.h"

/* Starts as all zeros. Texts live in the view's arena. */
struct provisions {
    struct proxy_start start; /* but for the task, its log and the shim */
    struct string_list environment;
    struct workspace workspace;
    struct alerts alerts;                            /* for the owner to start and to finish */
    struct supply *supplies[POLICY_MAX_CREDENTIALS]; /* NULL for an optional credential that is absent */
};

/* An error's cause starts with the place in the policy. `out` needs freeing also after a failure. */
MUST_USE bool provisions_gather(struct event_base *events, const struct task_order *order, struct provisions *out,
                                struct error *error);

/* The part of that which the keeper needs to reach servers itself. */
MUST_USE bool provisions_find_access(const struct policy_upstream *upstream, struct view *view,
                                     struct upstream_access *out, struct error *error);

/* Wipes the first leases and closes the listeners, which the keeper has no use for once the proxy has them. */
void provisions_release(struct provisions *provisions);

/* Releases them, and closes the supplies. */
void provisions_free(struct provisions *provisions);
