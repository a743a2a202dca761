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

struct slot {
    struct server *server;
    struct claim claim;
    struct arena arena; /* lasts as long as it does */

    /* Set by its owner. It runs once, in `slot_end`; the outcome is NULL if there was no task. */
    void (*on_ended)(void *context, const struct outcome *outcome);
    void *context;

    struct served_policy *first, *current; /* that the task started with, and that its secrets come from */
    struct policy *narrowed;
    struct policy_input input;
    struct caller caller;
    struct view view;
    struct task_order order;
    struct outcome outcome;
    struct alerts alerts;
    struct entry entry;
    struct event *timer; /* while it settles */
    enum { SLOT_ARRIVING, SLOT_RUNNING, SLOT_SETTLING } stage;
    LIST_ENTRY(slot) in_server;
};

/* Takes one of the places of the client that the arguments prove, as for `claim_read`. Gives STATUS_OK, or why not. */
MUST_USE enum status slot_new(struct server *server, int local, struct span authorization, struct slot **out,
                              struct error *error);

/* Checks that the client may use that policy. The first call sets `first`, and a reload after it counts as one that
 * came after the task's start. */
MUST_USE bool slot_choose_policy(struct slot *slot, const char *name, struct error *error);

/* Takes `front`, also when it fails. After a failure of either step, `slot_end` must follow. */
MUST_USE enum status slot_open(struct slot *slot, const struct application *application, struct front *front,
                               struct error *error);
MUST_USE bool slot_launch(struct slot *slot, struct error *error);

/* Holds a running task to the server's edition: it gets the new rules and secrets, or is stopped if its client has lost
 * its policy. */
void slot_review(struct slot *slot);

/* Has it end soon, at whatever stage it is. */
void slot_stop(struct slot *slot, enum stop_cause cause);

/* For one whose task has not been launched; it happens by itself to the others. It frees itself, now or later. */
void slot_end(struct slot *slot);
