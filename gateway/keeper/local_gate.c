#include "gateway/keeper/local_gate.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/alerts/alerts.h"
#include "gateway/keeper/ledger/broker.h"
#include "gateway/keeper/secrets/lender.h"
#include "gateway/keeper/secrets/provisions.h"

struct local_gate {
    struct gate gate;
    struct task_log log;
    struct provisions provisions;
    struct lender lender;
    struct broker broker;
    struct alerts alerts; /* unless the order has a place for them */
};

static struct local_gate *own(struct gate *gate)
{
    return CONTAINER_OF(gate, struct local_gate, gate);
}

static struct alerts *alerts_of(struct gate *gate)
{
    return gate->front->order->alerts ? gate->front->order->alerts : &own(gate)->alerts;
}

static bool hear_proxy(struct peer *peer, struct parcel *parcel)
{
    struct local_gate *self = CONTAINER_OF(peer, struct local_gate, gate.peer);
    switch (parcel->type) {
    case PROXY_LEASE_WANTED:
        lender_hear(&self->lender, parcel);
        return true;
    case PROXY_SHARE_WANTED:
    case PROXY_SHARE_SPENT:
    case PROXY_SHARE_SETTLED:
        broker_hear(&self->broker, parcel);
        return true;
    case PROXY_USAGE:
        proxy_usage_unpack(parcel, &self->gate.front->outcome->usage);
        return false;
    default:
        return self->gate.hear(&self->gate, parcel);
    }
}

/* The proxy gets its end at once. A front can queue sockets there whose closing takes as long as it likes. */
static bool link_proxy(struct gate *gate, int *link, struct error *error)
{
    CLEANUP(fd_close) int theirs = -1;
    if (!parcel_open_channel(link, &theirs))
        return error_set_errno(error, NULL, "cannot make a link to the proxy");
    CLEANUP(parcel_free) struct parcel parcel = {.type = PROXY_LINK};
    parcel_add_fd(&parcel, theirs);
    outbox_send(&gate->steering.outbox, &parcel);
    return true;
}

static bool open_gate(struct gate *gate, struct handout *handout, int *link, struct error *error)
{
    struct local_gate *self = own(gate);
    const struct front *front = gate->front;
    gate->steering.broker = &self->broker;
    if (!broker_open(&self->broker, front->events, front->order, &gate->steering.outbox, error) ||
        !provisions_gather(front, &self->provisions, handout, error))
        return false;
    lender_open(&self->lender, &gate->steering.outbox, self->provisions.secrets);
    self->log.listener = gate->records;
    return link_proxy(gate, link, error) && task_log_open(&self->log, front->order, front->outcome, error);
}

static void instruct_proxy(struct local_gate *self)
{
    const struct front *front = self->gate.front;
    struct proxy_start *start = &self->provisions.start;
    start->task = front->outcome->task;
    start->served_policy = front->order->served_policy;
    start->serial = front->order->serial;
    start->chain = self->gate.first_link = self->log.follower.chain;
    start->log = self->log.file.append_fd;
    start->is_hearsay = front->is_hearsay;
    CLEANUP(parcel_free) struct parcel parcel = {.type = PROXY_START};
    proxy_start_pack(&parcel, start);
    policy_input_add_to_parcel(front->order->input, &parcel);
    outbox_send(&self->gate.steering.outbox, &parcel);
    provisions_release(&self->provisions);
}

static bool start_gate(struct gate *gate, struct error *error)
{
    struct local_gate *self = own(gate);
    struct debt debt = {.input = *gate->front->order->input};
    if (!task_log_start(&self->log, gate->front, error))
        return false;
    instruct_proxy(self);
    return alerts_start(alerts_of(gate), &self->provisions.secrets->sinks, gate->front->order->view, &self->log.source,
                        &debt, error);
}

static bool check_gate(struct gate *gate, struct error *error)
{
    return alerts_check(alerts_of(gate), error);
}

static bool follow_log(struct gate *gate)
{
    return task_log_follow(&own(gate)->log.follower, &gate->records, gate->front->outcome);
}

static void end_gate(struct gate *gate, struct span notes, struct outcome *outcome)
{
    struct local_gate *self = own(gate);
    peer_close(&gate->peer);
    lender_stop(&self->lender);
    broker_close(&self->broker);
    struct error error;
    if (!task_log_end(&self->log, notes, outcome, &error))
        outcome_fail(outcome, &error);
    alerts_finish(&self->alerts, &outcome->undelivered);
    provisions_free(&self->provisions);
    free(self);
}

void local_gate_restock(struct gate *gate, const struct secret_set *secrets)
{
    lender_restock(&own(gate)->lender, secrets);
}

static const struct gate_kind local_kind = {
    .open = open_gate, .start = start_gate, .check = check_gate, .follow = follow_log, .end = end_gate};

bool local_gate_new(struct gate **out, struct error *error)
{
    struct child proxy;
    if (!child_start_proxy(&proxy, error))
        return false;
    struct local_gate *self = memory_new(sizeof *self);
    self->gate.kind = &local_kind;
    self->gate.peer = (struct peer){"proxy", proxy, STEERING_ANSWER_MAX_BYTES, .hear = hear_proxy};
    self->log.file = (struct audit_log){-1, -1};
    *out = &self->gate;
    return true;
}
