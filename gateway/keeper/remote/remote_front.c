#include "gateway/keeper/remote/remote_front.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/process/outbox.h"
#include "gateway/keeper/remote/description.h"
#include "rules/abridge.h"

enum { ARRIVAL_PATIENCE_S = 60, DESCRIPTION_MAX_BYTES = 1 << 20, MAX_OPEN_ORDERS = 64, PARCEL_MAX_BYTES = 4 << 20 };

/* The gateway keeps a thousand names of files for each task, and hashes the seed for each credential. */
enum { FILE_NAMES_MAX_BYTES = 16 << 10, SEED_MAX_BYTES = 256 };

struct remote_front {
    struct front front;
    struct front_kind kind; /* named as the client's is */
    const struct remote_front_host *host;
    void *context;
    struct outbox outbox;
    struct event *deadline;
    enum gateway_parcel awaited;

    const char *policy;
    struct gateway_request request;
    struct span description;
    int link; /* the client's end, by which it can be cut off */
    bool is_evicted;
    size_t open_orders;
    struct arena arena;
};

static struct remote_front *own(struct front *front)
{
    return CONTAINER_OF(front, struct remote_front, front);
}

static bool refuse_parcel(struct error *error)
{
    return error_set(error, "use the same release of lychgate for the gateway and its clients",
                     "the gateway cannot read what its client sent");
}

static bool answer_ask(struct remote_front *remote, struct parcel *parcel, struct error *error)
{
    bool is_ours = parcel_number(parcel) == GATEWAY_LINK_VERSION;
    remote->policy = arena_copy(&remote->arena, span_view_string(parcel_string(parcel))).ptr;
    if (!is_ours || !parcel_read_whole(parcel))
        return refuse_parcel(error);
    const struct policy_input *input = remote->host->find_policy(remote->context, remote->policy, error);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!input || !policy_abridge(input, &text, error))
        return false;
    CLEANUP(parcel_free) struct parcel answer = {.type = GATEWAY_ASK};
    parcel_add_string(&answer, input->path);
    parcel_add_bytes(&answer, buffer_view(&text));
    outbox_send(&remote->outbox, &answer);
    return true;
}

static bool answer_open(struct remote_front *remote, struct parcel *parcel, struct error *error)
{
    struct gateway_request *request = &remote->request;
    if (!gateway_request_unpack(parcel, &remote->arena, request) || request->seed.len > SEED_MAX_BYTES ||
        !(remote->kind.name = description_find_door(request->door)))
        return refuse_parcel(error);
    remote->front.environment = request->environment;
    remote->front.seed = request->seed;
    return remote->host->open(remote->context, remote->policy, request, &remote->front, error);
}

static bool send_terms(struct front *front, const struct handout *handout, int link, struct error *error)
{
    struct remote_front *remote = own(front);
    const struct outcome *outcome = front->outcome;
    CLEANUP(fd_close) int log = open(outcome->audit, O_RDONLY | O_CLOEXEC);
    remote->link = fcntl(link, F_DUPFD_CLOEXEC, 0);
    if (log < 0 || remote->link < 0)
        return error_set_errno(error, "try again later", "the gateway cannot take on the task");
    struct gateway_terms terms = {.task = outcome->task,
                                  .audit = outcome->audit,
                                  .handout = *handout,
                                  .credential_count = front->order->policy->credential_count,
                                  .files = *remote->host->list_files(remote->context),
                                  .link = link,
                                  .log = log};
    CLEANUP(parcel_free) struct parcel answer = {0};
    gateway_terms_pack(&terms, &answer);
    outbox_send(&remote->outbox, &answer);
    return true;
}

static void send_eviction(struct remote_front *remote)
{
    CLEANUP(parcel_free) struct parcel parcel = {.type = PROXY_STOP};
    parcel_add_number(&parcel, remote->front.outcome->stopped_on);
    outbox_send(&remote->outbox, &parcel);
}

static bool answer_start(struct remote_front *remote, struct parcel *parcel, struct error *error)
{
    remote->description = parcel_bytes(parcel);
    if (!parcel_read_whole(parcel) || remote->description.len > DESCRIPTION_MAX_BYTES)
        return refuse_parcel(error);
    if (!remote->host->launch(remote->context, error))
        return false;
    event_del(remote->deadline);
    struct task_origin origin = task_origin(remote->front.task);
    CLEANUP(parcel_free) struct parcel answer = {.type = GATEWAY_START};
    parcel_add_value(&answer, &origin.chain, sizeof origin.chain);
    outbox_send(&remote->outbox, &answer);
    /* The client passes over all that comes before the answer. */
    if (remote->is_evicted)
        send_eviction(remote);
    return true;
}

static void describe(const struct front *front, struct buffer *record)
{
    description_emit(CONTAINER_OF(front, struct remote_front, front)->description, record);
}

static bool pass_on_readiness(struct front *front, struct span ca_pem, UNUSED struct error *error)
{
    CLEANUP(parcel_free) struct parcel parcel = {.type = PROXY_READY};
    parcel_add_bytes(&parcel, ca_pem);
    outbox_send(&own(front)->outbox, &parcel);
    return true;
}

static void on_answer(void *context, const struct steering_answer *answer)
{
    struct remote_front *remote = context;
    CLEANUP(parcel_free) struct parcel parcel = {0};
    steering_answer_pack(answer, &parcel);
    outbox_send(&remote->outbox, &parcel);
    remote->open_orders--;
}

static void on_refusal_noted(void *context, UNUSED const struct steering_answer *answer)
{
    struct steering_answer refusal = {0};
    error_set(&refusal.error, "ask an admin of the gateway",
              "only an admin may grant or approve: a gateway's other clients can only narrow what a task does");
    on_answer(context, &refusal);
}

static bool may_order(const struct remote_front *remote, const struct steering_order *order)
{
    if (order->verb == STEER_NOTE)
        return span_equal(order->text, SPAN("exec")) || span_equal(order->text, SPAN("stop"));
    return remote->host->may_order(remote->context, order->verb);
}

/* A refusal goes through the proxy too, which puts it on record and keeps the answers in their order. */
static bool pass_on_order(struct remote_front *remote, struct parcel *parcel, struct error *error)
{
    struct steering_order order = steering_order_unpack(parcel);
    if (!parcel_read_whole(parcel) || ++remote->open_orders > MAX_OPEN_ORDERS)
        return refuse_parcel(error);
    struct steering_queue *steering = task_steering(remote->front.task);
    if (may_order(remote, &order))
        steering_queue_order(steering, &order, on_answer, remote);
    else
        steering_queue_order(steering, &(struct steering_order){STEER_NOTE, .text = SPAN("order-refused")},
                             on_refusal_noted, remote);
    return true;
}

static bool pass_on_file(struct remote_front *remote, struct parcel *parcel, struct error *error)
{
    struct proxy_file file = proxy_file_unpack(parcel);
    if (!parcel_read_whole(parcel) || buffer_size(&parcel->bytes) > FILE_NAMES_MAX_BYTES)
        return refuse_parcel(error);
    if (!findings_add_file(&remote->front.outcome->findings, file.path, file.moved_to))
        return true;
    CLEANUP(parcel_free) struct parcel copy = {.type = PROXY_FILE};
    proxy_file_pack(&copy, &file);
    outbox_send(&task_steering(remote->front.task)->outbox, &copy);
    return true;
}

/* A shim that is cut off takes that for a failure, and what the gateway has decided stands. */
static bool hear_ending(struct remote_front *remote, struct parcel *parcel, struct error *error)
{
    struct outcome *outcome = remote->front.outcome;
    struct outcome told = {0};
    if (!gateway_outcome_unpack(parcel, &outcome->findings, &told))
        return refuse_parcel(error);
    if (outcome->ending.hits.kinds)
        told.ending.hits = outcome->ending.hits;
    outcome->ending = told.ending;
    outcome->was_dismissed = told.was_dismissed;
    outcome->early_failure_status = told.early_failure_status;
    if (told.stop_cause && !outcome->stop_cause)
        outcome->stop_cause = STOP_ORDERED;
    if (told.has_failed && !(remote->is_evicted && told.has_sandbox_failed)) {
        remote->front.peer.failure = told.error;
        outcome->has_sandbox_failed = told.has_sandbox_failed;
    }
    peer_finish(&remote->front.peer);
    return true;
}

static const struct {
    uint32_t type;
    enum gateway_parcel while_awaiting;
    bool (*hear)(struct remote_front *remote, struct parcel *parcel, struct error *error);
} steps[] = {
    {GATEWAY_ASK, GATEWAY_ASK, answer_ask},       {GATEWAY_OPEN, GATEWAY_OPEN, answer_open},
    {GATEWAY_START, GATEWAY_START, answer_start}, {PROXY_ORDER, GATEWAY_END, pass_on_order},
    {PROXY_FILE, GATEWAY_END, pass_on_file},      {GATEWAY_END, GATEWAY_END, hear_ending},
};

static bool take_step(struct remote_front *remote, struct parcel *parcel, struct error *error)
{
    for (size_t i = 0; i < COUNT(steps); i++) {
        if (steps[i].type != parcel->type || steps[i].while_awaiting != remote->awaited)
            continue;
        if (remote->awaited != GATEWAY_END)
            remote->awaited++;
        return steps[i].hear(remote, parcel, error);
    }
    return refuse_parcel(error);
}

static bool hear_client(struct peer *peer, struct parcel *parcel)
{
    struct remote_front *remote = CONTAINER_OF(peer, struct remote_front, front.peer);
    struct error error;
    if (take_step(remote, parcel, &error))
        return true;
    CLEANUP(parcel_free) struct parcel failure = {.type = PROXY_FAILED};
    parcel_add_error(&failure, &error);
    outbox_send(&remote->outbox, &failure);
    peer->failure = error;
    /* A front that no task has taken is closed by now, and its peer will tell nobody. */
    if (!peer->readable)
        event_active(remote->deadline, EV_TIMEOUT, 0);
    return false;
}

/* The client is asked to end its workload, and has lost the proxy whether it does or not. */
static void wind_down(struct front *front)
{
    struct remote_front *remote = own(front);
    shutdown(remote->link, SHUT_RDWR);
    if (front->peer.is_done)
        return;
    remote->is_evicted = true;
    send_eviction(remote);
}

static void end(struct front *front)
{
    fd_close(&own(front)->link);
}

static const struct front_kind remote_front_kind = {
    .start = send_terms, .describe = describe, .open = pass_on_readiness, .wind_down = wind_down, .end = end};

static void on_left(void *context)
{
    const struct remote_front *remote = context;
    remote->host->on_left(remote->context);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    on_left(context);
}

struct remote_front *remote_front_new(struct event_base *events, int connection, const struct remote_front_host *host,
                                      void *context)
{
    CLEANUP(fd_close) int channel = fcntl(connection, F_DUPFD_CLOEXEC, 0);
    if (channel < 0)
        return NULL;
    struct remote_front *remote = memory_new(sizeof *remote);
    *remote = (struct remote_front){.kind = remote_front_kind, host, context, .awaited = GATEWAY_ASK, .link = -1};
    remote->front =
        (struct front){&remote->kind,
                       {"client", {0, fd_take(&channel)}, PARCEL_MAX_BYTES, .hear = hear_client, .refuses_fds = true},
                       .is_hearsay = true};
    outbox_open(&remote->outbox, events, connection);
    remote->deadline = memory_require(evtimer_new(events, on_deadline, remote));
    evtimer_add(remote->deadline, &(struct timeval){.tv_sec = ARRIVAL_PATIENCE_S});
    peer_watch(&remote->front.peer, events, on_left, remote);
    return remote;
}

void remote_front_close(struct remote_front **pointer, const struct outcome *outcome)
{
    struct remote_front *remote = *pointer;
    if (!remote)
        return;
    if (outcome) {
        /* The client has the findings already, and the rest fits in the socket. */
        struct outcome brief = *outcome;
        brief.findings = (struct findings){0};
        CLEANUP(parcel_free) struct parcel answer = {0};
        gateway_outcome_pack(&brief, &answer);
        outbox_send(&remote->outbox, &answer);
    }
    outbox_close(&remote->outbox);
    peer_close(&remote->front.peer);
    event_free(remote->deadline);
    arena_free(&remote->arena);
    memory_free(pointer);
}
