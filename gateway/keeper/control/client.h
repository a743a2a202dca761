/* Who calls the control API, and what it may do there. */
#pragma once

#include "base/steering.h"

/* As the gateway's config stands when the call arrives. */
struct api_client {
    const char *key;   /* the same in all its calls, and in nobody else's */
    bool is_admin;     /* sees every task, and may widen what one can do */
    bool has_policies; /* one without any is there to read the metrics */
    uint64_t max_tasks;
};

/* Whether its metrics count every client's tasks, and not only its own. */
static inline bool client_is_monitor(const struct api_client *client)
{
    return client->is_admin || !client->has_policies;
}

/* Whether it may give that order to a task that it sees. Anybody may narrow. */
static inline bool client_may_order(const struct api_client *client, enum steering_verb verb)
{
    return verb == STEER_REVOKE || verb == STEER_REFUSE || verb == STEER_GRANTS || verb == STEER_APPROVALS ||
           (client->is_admin && (verb == STEER_GRANT || verb == STEER_APPROVE));
}
