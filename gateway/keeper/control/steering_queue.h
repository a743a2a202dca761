/* Passes a person's orders to a task's proxy, and its answers back. */
#pragma once

#include "base/steering.h"
#include "gateway/keeper/order.h"
#include "gateway/keeper/process/outbox.h"

/* Open `outbox` to the proxy, and zero the rest. */
struct steering_queue {
    struct outbox outbox;
    struct broker *broker; /* that must know of each new policy; may be NULL */
    size_t waiter_count;
    struct steering_waiter *waiters; /* the oldest first, as the proxy answers */
};

/* `done`, if there is one, is called once, by `steering_queue_hear` or by `steering_queue_stop`. */
void steering_queue_order(struct steering_queue *steering, const struct steering_order *order,
                          void (*done)(void *context, const struct steering_answer *answer), void *context);

/* Whether so many orders are unanswered that a client may add no more. */
bool steering_queue_is_swamped(const struct steering_queue *steering);

/* Puts on record something that a person did. */
void steering_queue_note(struct steering_queue *steering, struct span action);

/* The actions of the notes that the proxy has not answered, a line each. */
void steering_queue_append_open_notes(const struct steering_queue *steering, struct buffer *out);

/* Reads the order's policy file again. If that cannot take effect, standard error says why. */
void steering_queue_reload(struct steering_queue *steering, const struct task_order *order);

/* Takes a PROXY_ANSWER. */
void steering_queue_hear(struct steering_queue *steering, struct parcel *parcel);

/* Fails the orders that have no answer yet, and closes the outbox. */
void steering_queue_stop(struct steering_queue *steering);
