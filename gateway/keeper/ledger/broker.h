/* Does one proxy's business with the ledger. The proxy only says which of its credentials it means: the counters' names
 * and sizes come from the keeper's own policy, and nothing is given back that the task was not charged. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "gateway/keeper/ledger/ledger.h"
#include "gateway/keeper/order.h"
#include "gateway/keeper/process/outbox.h"

/* All zeros is one that has not been opened. It must not move. */
struct broker {
    struct event_base *events;
    const struct task_order *order;
    struct outbox *outbox;
    struct ledger *own_ledger; /* where the order lends none, from its first use */
    struct broker_account *accounts;
    size_t account_count;
    struct map tickets;
    LIST_HEAD(, slip) slips;
    size_t slip_count;
};

/* Fails if a counter of the order's policy cannot be given a name that lasts. */
MUST_USE bool broker_open(struct broker *broker, struct event_base *events, const struct task_order *order,
                          struct outbox *outbox, struct error *error);

/* Takes on the limits in a new text of the policy, which the proxy has accepted. */
void broker_reload(struct broker *broker, struct span text);

/* Takes a PROXY_SHARE_WANTED, PROXY_SHARE_SPENT or PROXY_SHARE_SETTLED. One that makes no sense is dropped. */
void broker_hear(struct broker *broker, struct parcel *parcel);

/* What was admitted stays charged. */
void broker_close(struct broker *broker);
