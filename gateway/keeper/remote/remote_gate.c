#include "gateway/keeper/remote/remote_gate.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/emit.h"
#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/control/unix_socket.h"
#include "gateway/keeper/log/task_log.h"
#include "gateway/keeper/remote/gateway_link.h"
#include "gateway/keeper/secrets/secret_source.h"

#define ASK_OPERATOR "see that `lychgate serve` is running, and what it has printed"
#define NARROWING_FLAG "deny"

enum { ANSWER_PATIENCE_MS = 60 * 1000 };

struct remote_gate {
    struct gate gate;
    const char *path;
    int log;
    struct audit_follower follower;
    bool is_started;
};

/* `answer` may hold the start of a parcel already. What is not the answer has lost its meaning, and is passed over. */
static bool call(int channel, const struct parcel *question, struct parcel *answer, struct error *error)
{
    /* A gateway that has hung up may have said why. */
    UNUSED bool is_sent = parcel_send(channel, question, error);
    for (;;) {
        enum parcel_status status = parcel_poll(channel, GATEWAY_PARCEL_MAX_BYTES, answer);
        if (status == PARCEL_CLOSED)
            return error_set(error, ASK_OPERATOR, "the gateway hung up");
        if (status == PARCEL_PENDING && poll(&(struct pollfd){channel, POLLIN, 0}, 1, ANSWER_PATIENCE_MS) == 0)
            return error_set(error, ASK_OPERATOR, "the gateway does not answer");
        if (status == PARCEL_PENDING)
            continue;
        if (answer->type == PROXY_FAILED)
            parcel_error(answer, error);
        if (answer->type == PROXY_FAILED || answer->type == question->type)
            return answer->type == question->type;
        parcel_free(answer);
    }
}

static bool refuse_answer(struct error *error)
{
    return error_set(error, "use the same release of lychgate for both", "the gateway's answer is not valid");
}

static bool check_narrowing(const struct policy_input *input, struct error *error)
{
    struct policy_flag flag;
    for (size_t i = 0; policy_flag_at(i, &flag); i++)
        for (size_t k = 0; k < input->setting_count && !flag.is_sandbox; k++)
            if (strcmp(input->settings[k].flag, flag.name) == 0 && strcmp(flag.name, NARROWING_FLAG) != 0)
                return error_set(error, "leave it out, or ask the gateway's operator for a policy that has it",
                                 "--%s cannot go with --gateway, whose policies can only be narrowed", flag.name);
    return true;
}

bool gateway_connect(struct gateway *gateway, const char *name, struct policy_input *input, struct arena *arena,
                     struct error *error)
{
    if (!name)
        return error_set(error, "add --policy NAME", "--gateway needs the name of one of the gateway's policies");
    if (!check_narrowing(input, error))
        return false;
    CLEANUP(fd_close) int channel = unix_socket_dial_gateway(gateway->path, error);
    if (channel < 0)
        return false;
    CLEANUP(parcel_free) struct parcel question = {.type = GATEWAY_ASK};
    CLEANUP(parcel_free) struct parcel answer = {0};
    parcel_add_number(&question, GATEWAY_LINK_VERSION);
    parcel_add_string(&question, name);
    if (!call(channel, &question, &answer, error))
        return false;
    gateway->channel = fd_take(&channel);
    input->path = arena_copy(arena, parcel_bytes(&answer)).ptr;
    input->text = arena_copy(arena, parcel_bytes(&answer));
    return parcel_read_whole(&answer) || refuse_answer(error);
}

static struct remote_gate *own(struct gate *gate)
{
    return CONTAINER_OF(gate, struct remote_gate, gate);
}

static bool is_in_sight(const char *path)
{
    return access(path, F_OK) == 0;
}

/* The files that the policy itself tells of. The gateway's terms name the rest. */
static bool guard_known_files(const struct remote_gate *self, struct error *error)
{
    const struct task_order *order = self->gate.front->order;
    for (size_t i = 0; i < order->policy->credential_count; i++)
        if (!secret_source_check_files(&order->policy->credentials[i], order->view, error))
            return false;
    view_cover(order->view, view_trace(order->view, self->path).end);
    return !is_in_sight(order->input->path) || view_hold_file(order->view, order->input->path, error);
}

static void pack_request(const struct front *front, struct parcel *parcel)
{
    const struct task_order *order = front->order;
    struct gateway_request request = {front->kind->name, order->name,         order->labels,
                                      order->argv,       .seed = front->seed, .environment = front->environment};
    for (size_t i = 0; i < order->input->setting_count; i++)
        if (strcmp(order->input->settings[i].flag, NARROWING_FLAG) == 0)
            string_list_add(&request.denials, order->input->settings[i].value, order->view->arena);
    gateway_request_pack(&request, parcel);
}

static bool open_gate(struct gate *gate, struct handout *handout, int *link, struct error *error)
{
    struct remote_gate *self = own(gate);
    const struct task_order *order = gate->front->order;
    if (order->audit)
        return error_set(error, "leave it out", "--audit cannot go with --gateway, which keeps the log itself");
    CLEANUP(parcel_free) struct parcel question = {0};
    CLEANUP(parcel_free) struct parcel answer = {0};
    pack_request(gate->front, &question);
    if (!guard_known_files(self, error) || !call(gate->peer.process.channel, &question, &answer, error))
        return false;
    struct gateway_terms terms;
    bool is_valid = gateway_terms_unpack(&answer, order->view->arena, &terms);
    *link = terms.link;
    self->log = terms.log;
    if (!is_valid || terms.credential_count != order->policy->credential_count)
        return refuse_answer(error);
    *handout = terms.handout;
    gate->front->outcome->task = terms.task;
    gate->front->outcome->audit = terms.audit;
    if (is_in_sight(terms.audit))
        view_cover(order->view, terms.audit);
    return gateway_files_guard(&terms.files, order->view, error);
}

static bool start_gate(struct gate *gate, struct error *error)
{
    struct remote_gate *self = own(gate);
    CLEANUP(buffer_free) struct buffer description = {0};
    emit_object(&description, NULL);
    gate->front->kind->describe(gate->front, &description);
    emit_object_end(&description);
    CLEANUP(parcel_free) struct parcel question = {.type = GATEWAY_START};
    CLEANUP(parcel_free) struct parcel answer = {0};
    parcel_add_bytes(&question, buffer_view(&description));
    if (!call(gate->peer.process.channel, &question, &answer, error))
        return false;
    parcel_value(&answer, &gate->first_link, sizeof gate->first_link);
    self->follower = audit_follower_new(self->log, gate->front->outcome->task, &gate->first_link);
    self->is_started = true;
    return parcel_read_whole(&answer) || refuse_answer(error);
}

static bool follow_log(struct gate *gate)
{
    return task_log_follow(&own(gate)->follower, &gate->records, gate->front->outcome);
}

static bool hear_gateway(struct peer *peer, struct parcel *parcel)
{
    struct gate *gate = CONTAINER_OF(peer, struct gate, peer);
    return gate->hear(gate, parcel);
}

/* The gateway has nothing more to say until it hears how the front ended. */
static void wind_down(struct gate *gate)
{
    peer_finish(&gate->peer);
}

/* The gateway's word on the ending is the one on record. */
static bool settle(struct peer *peer, struct outcome *outcome, struct error *error)
{
    CLEANUP(parcel_free) struct parcel question = {0};
    CLEANUP(outcome_free) struct outcome whole = {0};
    gateway_outcome_pack(outcome, &question);
    if (!call(peer->process.channel, &question, &peer->incoming, error))
        return false;
    if (!gateway_outcome_unpack(&peer->incoming, &whole.findings, &whole))
        return refuse_answer(error);
    outcome->ending = whole.ending;
    outcome->usage = whole.usage;
    outcome->stopped_on = whole.stopped_on;
    outcome->stop_cause = whole.stop_cause;
    outcome->has_failed = whole.has_failed;
    outcome->has_sandbox_failed = whole.has_sandbox_failed;
    outcome->error = whole.error;
    return true;
}

/* The gateway has been sent the notes, and sees to their records. */
static void end_gate(struct gate *gate, UNUSED struct span notes, struct outcome *outcome)
{
    struct remote_gate *self = own(gate);
    struct error error;
    if (self->is_started && !settle(&gate->peer, outcome, &error)) {
        /* A shim fails when the gateway does, and knows less about why. */
        outcome->has_failed &= !outcome->has_sandbox_failed;
        outcome->has_sandbox_failed = false;
        outcome_fail(outcome, &error);
    }
    while (self->is_started && !task_log_follow(&self->follower, &gate->records, outcome))
        continue;
    audit_follower_free(&self->follower);
    fd_close(&self->log);
    peer_close(&gate->peer);
    free(self);
}

static const struct gate_kind remote_kind = {
    .open = open_gate, .start = start_gate, .follow = follow_log, .wind_down = wind_down, .end = end_gate};

struct gate *remote_gate_new(struct gateway *gateway)
{
    struct remote_gate *self = memory_new(sizeof *self);
    self->gate.kind = &remote_kind;
    self->gate.peer =
        (struct peer){"gateway", {0, fd_take(&gateway->channel)}, GATEWAY_PARCEL_MAX_BYTES, .hear = hear_gateway};
    self->path = gateway->path;
    self->log = -1;
    return &self->gate;
}
