/* Passes a person's orders to a task's proxy, and its answers back. */
#pragma once

#include "base/steering.h"
#include "gateway/keeper/order.h"

/* Set `channel`, to the proxy, and zero the rest. */
struct helm {
    int channel;
    struct helm_waiter *waiters; /* the oldest first, as the proxy answers */
};

/* `done`, if there is one, is called once, be it at once or by `helm_stop`. */
void helm_order(struct helm *helm, const struct steering_order *order,
                void (*done)(void *context, const struct steering_answer *answer), void *context);

/* Puts on record something that a person did. */
void helm_note(struct helm *helm, struct span action);

/* Reads the order's policy file again. If that cannot take effect, standard error says why. */
void helm_reload(struct helm *helm, const struct task_order *order);

/* Takes a PROXY_ANSWER. */
void helm_hear(struct helm *helm, struct parcel *parcel);

/* Fails the orders that have no answer yet. */
void helm_stop(struct helm *helm);
