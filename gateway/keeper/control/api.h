/* The control API's routes, over the one task of a job or the many of a gateway. docs/openapi.yaml describes them. */
#pragma once

#include "gateway/keeper/control/events.h"
#include "gateway/keeper/control/metrics.h"

/* What only a gateway does. */
struct api_gateway {
    /* Fills in the call's client. Gives STATUS_OK, or why not. */
    enum status (*identify)(void *context, struct call *call, struct error *error);

    /* These take the call. */
    void (*create)(void *context, struct call *call);
    void (*renew)(void *context, struct call *call, struct entry *entry);

    void (*append_metrics)(void *context, const struct api_client *client, struct buffer *out);
};

/* It must not move. */
struct api {
    struct loop *loop;
    const struct api_gateway *gateway; /* NULL for a job, whose every caller is its admin */
    void *context;
    bool is_draining; /* the owner's to set */

    struct roster roster;
    struct events events;
    struct metrics metrics;
};

void api_open(struct api *api, struct loop *loop, const struct api_gateway *gateway, void *context);

/* Takes `leg`. */
void api_serve(struct api *api, struct visitor *visitor, struct leg *leg);

/* For a task that has been launched. */
void api_add(struct api *api, struct entry *entry);

/* Takes one of the task's records, from `api_add` to `api_remove`. */
void api_hear(struct api *api, const struct entry *entry, struct span line);

/* For when the task has ended and its log is complete. */
void api_remove(struct api *api, struct entry *entry);

/* Asks anew who each reader of events is. */
void api_review_clients(struct api *api);

/* For when no task is left. Calls that arrive later are refused. */
void api_close(struct api *api);
