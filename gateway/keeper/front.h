/* The half of a task that faces its workload, and leads the workload's traffic to the proxy. It never holds a secret.
 * Each kind embeds a `struct front`, and the task calls it in the order of the table. */
#pragma once

#include "gateway/keeper/handout.h"
#include "gateway/keeper/order.h"
#include "gateway/keeper/outcome.h"
#include "gateway/keeper/process/peer.h"

struct front {
    /* Set by the kind. The front is over when its peer is done. */
    const struct front_kind *kind;
    struct peer peer;

    bool is_hearsay; /* another user's process, whose share of the log is marked as its own word */

    /* Set by the task, before the first call. */
    struct task *task;
    struct event_base *events;
    const struct task_order *order;
    struct outcome *outcome;

    /* Set by `prepare`, if they apply. */
    struct string_list environment; /* all that the workload gets besides the handout; no secret may be in it */
    struct span seed;               /* makes the placeholders the same in each task that has it */
};

struct front_kind {
    const char *name; /* the `door` of `task.start` */

    /* Runs before any secret is read. May be NULL. */
    bool (*prepare)(struct front *front, struct error *error);

    /* The handout lasts as long as the task. `link` is the front's end of the channel of base/sandbox_events.h, and is
     * closed after the call. The proxy serves until the last copy of it has closed. */
    bool (*start)(struct front *front, const struct handout *handout, int link, struct error *error);

    /* Emits its members of `task.start`. */
    void (*describe)(const struct front *front, struct buffer *record);

    /* The proxy is ready, so the workload may begin. */
    bool (*open)(struct front *front, struct span ca_pem, struct error *error);

    /* Passes a signal on to the workload; false if it cannot, which ends the task. May be NULL. */
    bool (*signal)(struct front *front, int number);

    /* Takes the connection of a `lychgate exec`, which stays the caller's too; false as above. May be NULL. */
    bool (*admit)(struct front *front, int connection);

    /* Sees that the link closes and the peer finishes, soon. It may come at any time, once at most. */
    void (*wind_down)(struct front *front);

    /* Completes the outcome, and frees the front, whose peer has been closed. */
    void (*end)(struct front *front);
};
