/* One client's place on a gateway: from its arrival, through its task's life, until the task's alerts are settled. */
#pragma once

#include "gateway/keeper/alerts/alerts.h"
#include "gateway/keeper/serve/claim.h"
#include "gateway/keeper/serve/server.h"

/* What a client asks for. The texts must last until `on_ended`. */
struct application {
    const char *policy, *name; /* the second may be NULL */
    struct string_list denials, labels, argv, environment;
};

struct tenancy {
    struct server *server;
    struct claim claim;
    struct arena arena; /* lasts as long as it does */

    /* Set by its owner. It runs once, in `tenancy_end`; the outcome is NULL if there was no task. */
    void (*on_ended)(void *context, const struct outcome *outcome);
    void *context;

    struct charter *first, *current; /* that the task started with, and that its secrets come from */
    struct policy *narrowed;
    struct policy_input input;
    struct caller caller;
    struct view view;
    struct task_order order;
    struct outcome outcome;
    struct alerts alerts;
    struct entry entry;
    struct event *timer; /* while it settles */
    enum { TENANCY_ARRIVING, TENANCY_RUNNING, TENANCY_SETTLING } stage;
    LIST_ENTRY(tenancy) in_server;
};

/* Takes one of the places of the client that the arguments prove, as for `claim_read`. Gives STATUS_OK, or why not. */
MUST_USE enum status tenancy_new(struct server *server, int local, struct span authorization, struct tenancy **out,
                                 struct error *error);

/* Takes `front`, also when it fails. After a failure of either step, `tenancy_end` must follow. */
MUST_USE enum status tenancy_open(struct tenancy *tenancy, const struct application *application, struct front *front,
                                  struct error *error);
MUST_USE bool tenancy_launch(struct tenancy *tenancy, struct error *error);

/* Holds a running task to the server's edition: it gets the new rules and secrets, or is stopped if its client has lost
 * its policy. */
void tenancy_review(struct tenancy *tenancy);

/* Has it end soon, at whatever stage it is. */
void tenancy_stop(struct tenancy *tenancy);

/* For one whose task has not been launched; it happens by itself to the others. It frees itself, now or later. */
void tenancy_end(struct tenancy *tenancy);
