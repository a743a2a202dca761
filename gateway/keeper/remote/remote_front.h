/* The gateway's end of `--gateway`: a client's connection, as the front of a task. All that it sends is hostile. */
#pragma once

#include "gateway/keeper/front.h"
#include "gateway/keeper/remote/gateway_link.h"
#include "gateway/keeper/task.h"

/* What the gateway does for one client. None of these may close the remote front, except the last. */
struct remote_front_host {
    /* The policy of that name, if the client may use it. It is needed for the call alone. */
    const struct policy_input *(*find_policy)(void *context, const char *name, struct error *error);

    /* Makes the task with `task_new`, and opens it with `task_open`. `request` lasts as long as the remote front. */
    bool (*open)(void *context, const char *policy, const struct gateway_request *request, struct front *front,
                 struct error *error);

    /* The gateway's files that the client may know of. They are needed for the call alone. */
    const struct gateway_files *(*list_files)(void *context);

    /* Launches the task. From then on it ends as any task does, and `on_left` does not come. */
    bool (*launch)(void *context, struct error *error);

    bool (*may_order)(void *context, enum steering_verb verb);

    /* The client has gone, or one of the above has failed. End the task if there is one, and close the remote front. */
    void (*on_left)(void *context);
};

/* `connection` stays the caller's, and must outlast the remote front. None of it has been read.
 * NULL if there is no descriptor left. */
struct remote_front *remote_front_new(struct event_base *events, int connection, const struct remote_front_host *host,
                                      void *context);

/* For after `task_end`. Tells the client the outcome, which is NULL if there was no task. */
void remote_front_close(struct remote_front **pointer, const struct outcome *outcome);
