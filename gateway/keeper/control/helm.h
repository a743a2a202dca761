/* Passes a person's orders to a task's proxy, and its answers back. */
#pragma once

#include "base/steering.h"
#include "gateway/keeper/order.h"
#include "gateway/keeper/outbox.h"

/* Open `outbox` to the proxy, and zero the rest. */
struct helm {
    struct outbox outbox;
    struct teller *teller; /* that must know of each new policy; may be NULL */
    size_t waiter_count;
    struct helm_waiter *waiters; /* the oldest first, as the proxy answers */
};

/* `done`, if there is one, is called once, by `helm_hear` or by `helm_stop`. */
void helm_order(struct helm *helm, const struct steering_order *order,
                void (*done)(void *context, const struct steering_answer *answer), void *context);

/* Whether so many orders are unanswered that a client may add no more. */
bool helm_is_swamped(const struct helm *helm);

/* Puts on record something that a person did. */
void helm_note(struct helm *helm, struct span action);

/* Reads the order's policy file again. If that cannot take effect, standard error says why. */
void helm_reload(struct helm *helm, const struct task_order *order);

/* Takes a PROXY_ANSWER. */
void helm_hear(struct helm *helm, struct parcel *parcel);

/* Fails the orders that have no answer yet, and closes the outbox. */
void helm_stop(struct helm *helm);
