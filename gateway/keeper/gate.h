/* The half of a task that has its secrets, its proxy and its log. Each kind embeds a `struct gate`, and the task calls
 * it in the order of the table. */
#pragma once

#include "gateway/keeper/control/steering_queue.h"
#include "gateway/keeper/log/task_log.h"

struct gate {
    /* Set by the kind. The gate is over when its peer is done. */
    const struct gate_kind *kind;
    struct peer peer;
    struct chain first_link; /* past `task.start` */

    /* Set by the task, before the first call. */
    const struct front *front;
    struct steering_queue steering; /* its outbox is the one way to write to the peer */
    struct record_listener records;
    /* The peer's `hear` passes on to this what it has no use for itself: READY, STOP, ANSWER or FAILED. */
    bool (*hear)(struct gate *gate, struct parcel *parcel);
};

struct gate_kind {
    /* Names the task in the outcome. `link` becomes the caller's. */
    bool (*open)(struct gate *gate, struct handout *handout, int *link, struct error *error);

    /* Writes `task.start`, and sets the proxy going. */
    bool (*start)(struct gate *gate, struct error *error);

    /* Asked every second while the task runs. A failure ends the task. May be NULL. */
    bool (*check)(struct gate *gate, struct error *error);

    /* As `task_log_follow`. */
    bool (*follow)(struct gate *gate);

    /* The front is ending. May be NULL. */
    void (*wind_down)(struct gate *gate);

    /* Ends the log as `task_log_end` does, and frees the gate. The front has gone by then. */
    void (*end)(struct gate *gate, struct span notes, struct outcome *outcome);
};
