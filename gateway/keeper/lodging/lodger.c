#include "gateway/keeper/lodging/lodger.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/lodging/description.h"
#include "gateway/keeper/outbox.h"
#include "rules/abridge.h"

enum { ARRIVAL_PATIENCE_S = 60, DESCRIPTION_MAX_BYTES = 1 << 20, MAX_OPEN_ORDERS = 64, PARCEL_MAX_BYTES = 4 << 20 };

/* The gateway keeps a thousand names of files for each task, and hashes the seed for each credential. */
enum { FILE_NAMES_MAX_BYTES = 16 << 10, SEED_MAX_BYTES = 256 };

struct lodger {
    struct front front;
    struct front_kind kind; /* named as the client's is */
    const struct lodger_host *host;
    void *context;
    struct outbox outbox;
    struct event *deadline;
    enum lodging_parcel awaited;

    const char *policy;
    struct lodging_request request;
    struct span description;
    int link; /* the client's end, by which it can be cut off */
    bool is_evicted;
    size_t open_orders;
    struct arena arena;
};

static struct lodger *own(struct front *front)
{
    return CONTAINER_OF(front, struct lodger, front);
}

static bool refuse_parcel(struct error *error)
{
    return error_set(error, "use the same release of lychgate for the gateway and its clients",
                     "the gateway cannot read what its client sent");
}

static bool answer_ask(struct lodger *lodger, struct parcel *parcel, struct error *error)
{
    bool is_ours = parcel_number(parcel) == LODGING_VERSION;
    lodger->policy = arena_copy(&lodger->arena, span_view_string(parcel_string(parcel))).ptr;
    if (!is_ours || !parcel_read_whole(parcel))
        return refuse_parcel(error);
    const struct policy_input *input = lodger->host->find_policy(lodger->context, lodger->policy, error);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!input || !policy_abridge(input, &text, error))
        return false;
    CLEANUP(parcel_free) struct parcel answer = {.type = LODGING_ASK};
    parcel_add_string(&answer, input->path);
    parcel_add_bytes(&answer, buffer_view(&text));
    outbox_send(&lodger->outbox, &answer);
    return true;
}

static bool answer_open(struct lodger *lodger, struct parcel *parcel, struct error *error)
{
    struct lodging_request *request = &lodger->request;
    if (!lodging_request_unpack(parcel, &lodger->arena, request) || request->seed.len > SEED_MAX_BYTES ||
        !(lodger->kind.name = description_find_door(request->door)))
        return refuse_parcel(error);
    lodger->front.environment = request->environment;
    lodger->front.seed = request->seed;
    return lodger->host->open(lodger->context, lodger->policy, request, &lodger->front, error);
}

static bool send_terms(struct front *front, const struct handout *handout, int link, struct error *error)
{
    struct lodger *lodger = own(front);
    const struct outcome *outcome = front->outcome;
    CLEANUP(fd_close) int log = open(outcome->audit, O_RDONLY | O_CLOEXEC);
    lodger->link = fcntl(link, F_DUPFD_CLOEXEC, 0);
    if (log < 0 || lodger->link < 0)
        return error_set_errno(error, "try again later", "the gateway cannot take on the task");
    struct lodging_terms terms = {
        outcome->task, outcome->audit, *handout, front->order->policy->credential_count, link, log};
    CLEANUP(parcel_free) struct parcel answer = {0};
    lodging_terms_pack(&terms, &answer);
    outbox_send(&lodger->outbox, &answer);
    return true;
}

static bool answer_start(struct lodger *lodger, struct parcel *parcel, struct error *error)
{
    lodger->description = parcel_bytes(parcel);
    if (!parcel_read_whole(parcel) || lodger->description.len > DESCRIPTION_MAX_BYTES)
        return refuse_parcel(error);
    if (!lodger->host->launch(lodger->context, error))
        return false;
    event_del(lodger->deadline);
    struct task_origin origin = task_origin(lodger->front.task);
    CLEANUP(parcel_free) struct parcel answer = {.type = LODGING_START};
    parcel_add_value(&answer, &origin.chain, sizeof origin.chain);
    outbox_send(&lodger->outbox, &answer);
    return true;
}

static void describe(const struct front *front, struct buffer *record)
{
    description_emit(CONTAINER_OF(front, struct lodger, front)->description, record);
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
    struct lodger *lodger = context;
    CLEANUP(parcel_free) struct parcel parcel = {0};
    steering_answer_pack(answer, &parcel);
    outbox_send(&lodger->outbox, &parcel);
    lodger->open_orders--;
}

static void on_refusal_noted(void *context, UNUSED const struct steering_answer *answer)
{
    struct steering_answer refusal = {0};
    error_set(&refusal.error, "ask an admin of the gateway", "a client of a gateway can only narrow what a task does");
    on_answer(context, &refusal);
}

static bool may_order(const struct lodger *lodger, const struct steering_order *order)
{
    if (order->verb == STEER_NOTE)
        return span_equal(order->text, SPAN("exec")) || span_equal(order->text, SPAN("stop"));
    return lodger->host->may_order(lodger->context, order->verb);
}

/* A refusal goes through the proxy too, which puts it on record and keeps the answers in their order. */
static bool pass_on_order(struct lodger *lodger, struct parcel *parcel, struct error *error)
{
    struct steering_order order = steering_order_unpack(parcel);
    if (!parcel_read_whole(parcel) || ++lodger->open_orders > MAX_OPEN_ORDERS)
        return refuse_parcel(error);
    struct helm *helm = task_helm(lodger->front.task);
    if (may_order(lodger, &order))
        helm_order(helm, &order, on_answer, lodger);
    else
        helm_order(helm, &(struct steering_order){STEER_NOTE, .text = SPAN("order-refused")}, on_refusal_noted, lodger);
    return true;
}

static bool pass_on_file(struct lodger *lodger, struct parcel *parcel, struct error *error)
{
    struct proxy_file file = proxy_file_unpack(parcel);
    if (!parcel_read_whole(parcel) || buffer_size(&parcel->bytes) > FILE_NAMES_MAX_BYTES)
        return refuse_parcel(error);
    if (!findings_add_file(&lodger->front.outcome->findings, file.path, file.moved_to))
        return true;
    CLEANUP(parcel_free) struct parcel copy = {.type = PROXY_FILE};
    proxy_file_pack(&copy, &file);
    outbox_send(&task_helm(lodger->front.task)->outbox, &copy);
    return true;
}

/* A shim that is cut off takes that for a failure, and what the gateway has decided stands. */
static bool hear_ending(struct lodger *lodger, struct parcel *parcel, struct error *error)
{
    struct outcome *outcome = lodger->front.outcome;
    struct outcome told = {0};
    if (!lodging_outcome_unpack(parcel, &outcome->findings, &told))
        return refuse_parcel(error);
    if (outcome->ending.hits.kinds)
        told.ending.hits = outcome->ending.hits;
    outcome->ending = told.ending;
    outcome->was_stopped |= told.was_stopped;
    if (told.has_failed && !(lodger->is_evicted && told.has_sandbox_failed)) {
        lodger->front.peer.failure = told.error;
        outcome->has_sandbox_failed = told.has_sandbox_failed;
    }
    peer_finish(&lodger->front.peer);
    return true;
}

static const struct {
    uint32_t type;
    enum lodging_parcel while_awaiting;
    bool (*hear)(struct lodger *lodger, struct parcel *parcel, struct error *error);
} steps[] = {
    {LODGING_ASK, LODGING_ASK, answer_ask},       {LODGING_OPEN, LODGING_OPEN, answer_open},
    {LODGING_START, LODGING_START, answer_start}, {PROXY_ORDER, LODGING_END, pass_on_order},
    {PROXY_FILE, LODGING_END, pass_on_file},      {LODGING_END, LODGING_END, hear_ending},
};

static bool take_step(struct lodger *lodger, struct parcel *parcel, struct error *error)
{
    for (size_t i = 0; i < COUNT(steps); i++) {
        if (steps[i].type != parcel->type || steps[i].while_awaiting != lodger->awaited)
            continue;
        if (lodger->awaited != LODGING_END)
            lodger->awaited++;
        return steps[i].hear(lodger, parcel, error);
    }
    return refuse_parcel(error);
}

static bool hear_client(struct peer *peer, struct parcel *parcel)
{
    struct lodger *lodger = CONTAINER_OF(peer, struct lodger, front.peer);
    struct error error;
    if (take_step(lodger, parcel, &error))
        return true;
    CLEANUP(parcel_free) struct parcel failure = {.type = PROXY_FAILED};
    parcel_add_error(&failure, &error);
    outbox_send(&lodger->outbox, &failure);
    peer->failure = error;
    /* A front that no task has taken is closed by now, and its peer will tell nobody. */
    if (!peer->readable)
        event_active(lodger->deadline, EV_TIMEOUT, 0);
    return false;
}

/* The client is asked to end its workload, and has lost the proxy whether it does or not. */
static void wind_down(struct front *front)
{
    struct lodger *lodger = own(front);
    struct outcome *outcome = front->outcome;
    shutdown(lodger->link, SHUT_RDWR);
    if (front->peer.is_done)
        return;
    lodger->is_evicted = true;
    outcome->was_stopped |= !outcome->stopped_on && !outcome->ending.hits.kinds;
    CLEANUP(parcel_free) struct parcel parcel = {.type = PROXY_STOP};
    parcel_add_number(&parcel, outcome->stopped_on);
    outbox_send(&lodger->outbox, &parcel);
}

static void end(struct front *front)
{
    fd_close(&own(front)->link);
}

static const struct front_kind lodger_kind = {
    .start = send_terms, .describe = describe, .open = pass_on_readiness, .wind_down = wind_down, .end = end};

static void on_left(void *context)
{
    const struct lodger *lodger = context;
    lodger->host->on_left(lodger->context);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    on_left(context);
}

struct lodger *lodger_new(struct event_base *events, int connection, const struct lodger_host *host, void *context)
{
    CLEANUP(fd_close) int channel = fcntl(connection, F_DUPFD_CLOEXEC, 0);
    if (channel < 0)
        return NULL;
    struct lodger *lodger = memory_new(sizeof *lodger);
    *lodger = (struct lodger){.kind = lodger_kind, host, context, .awaited = LODGING_ASK, .link = -1};
    lodger->front = (struct front){
        &lodger->kind, {"client", {0, fd_take(&channel)}, PARCEL_MAX_BYTES, .hear = hear_client}, .is_hearsay = true};
    outbox_open(&lodger->outbox, events, connection);
    lodger->deadline = memory_require(evtimer_new(events, on_deadline, lodger));
    evtimer_add(lodger->deadline, &(struct timeval){.tv_sec = ARRIVAL_PATIENCE_S});
    peer_watch(&lodger->front.peer, events, on_left, lodger);
    return lodger;
}

void lodger_close(struct lodger **pointer, const struct outcome *outcome)
{
    struct lodger *lodger = *pointer;
    if (!lodger)
        return;
    if (outcome) {
        /* The client has the findings already, and the rest fits in the socket. */
        struct outcome brief = *outcome;
        brief.findings = (struct findings){0};
        CLEANUP(parcel_free) struct parcel answer = {0};
        lodging_outcome_pack(&brief, &answer);
        outbox_send(&lodger->outbox, &answer);
    }
    outbox_close(&lodger->outbox);
    peer_close(&lodger->front.peer);
    event_free(lodger->deadline);
    arena_free(&lodger->arena);
    memory_free(pointer);
}
