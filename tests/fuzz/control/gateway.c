#include "tests/fuzz/control/gateway.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "gateway/audit/digest.h"
#include "gateway/keeper/fronts/door.h"
#include "gateway/keeper/serve/api_task.h"
#include "gateway/keeper/serve/slot.h"
#include "rules/question.h"
#include "tests/fuzz/fuzz.h"

const char *const client_names[STRANGER] = {"alice", "bob", "admin"};
const char *const client_tokens[STRANGER] = {"A1", "B2", "Z9"};

static const char config_text[] = "max-ttl: 2h\nclients:\n"
                                  "- {token: {env: A}, name: alice, policies: [alice], max-tasks: 2}\n"
                                  "- {token: {env: B}, name: bob, policies: [bob], max-tasks: 2}\n"
                                  "- {token: {env: Z}, name: admin, admin: true}\n";
static const char policy_text[] = "allow: [a.test]\ndeny: [a.test/private]\n";

#define MAX_TTL_US (UINT64_C(2) * 60 * 60 * 1000 * 1000)
enum { MAX_TASKS = 4, MAX_ORDER_BYTES = 1 << 20 };

struct task {
    struct slot *slot;
    struct task_listener listener;
    struct door_listener door; /* until it is ready */
    struct steering_queue steering;
    int keeper, proxy; /* the ends of the channel for its orders */
    uint64_t expires_us;
    bool is_stopped;
};

/* The stand-ins have no argument through which to find it. */
static struct gateway_stage {
    struct server server;
    struct edition edition;
    struct served_policy served[ADMIN], *policies[ADMIN];
    char token_hashes[STRANGER][CHAIN_HASH_BYTES];
    struct door_listener newest_door;
} stage;

STAND_IN(bool, door_front_new)
(UNUSED const struct door_place *place, const struct door_listener *listener, struct front **out,
 UNUSED struct error *error)
{
    stage.newest_door = *listener;
    *out = NULL;
    return true;
}

STAND_IN(bool, task_new)
(struct event_base *events, const struct task_order *order, UNUSED struct front *front,
 const struct task_listener *listener, struct outcome *outcome, struct task **out, UNUSED struct error *error)
{
    struct task *task = *out = memory_new(sizeof *task);
    *task = (struct task){listener->context, *listener, .door = stage.newest_door};
    REQUIRE(parcel_open_channel(&task->keeper, &task->proxy));
    outbox_open(&task->steering.outbox, events, task->keeper);
    outcome->task = order->name ? order->name : arena_printf(order->view->arena, "t%ju", (uintmax_t)order->serial).ptr;
    return true;
}

STAND_IN(void, task_end)(struct task **task)
{
    if (!*task)
        return;
    steering_queue_stop(&(*task)->steering);
    close((*task)->keeper);
    close((*task)->proxy);
    memory_free(task);
}

/* clang-format off */
STAND_IN(bool, task_open)(UNUSED struct task *task, UNUSED struct error *error) { return true; }
STAND_IN(bool, task_launch)(UNUSED struct task *task, UNUSED struct error *error) { return true; }
STAND_IN(struct steering_queue *, task_steering)(struct task *task) { return &task->steering; }
STAND_IN(struct task_origin, task_origin)(UNUSED const struct task *task) { return (struct task_origin){0}; }
STAND_IN(void, task_follow)(UNUSED struct task *task) {}
STAND_IN(void, task_stop)(struct task *task, UNUSED enum stop_cause cause) { task->is_stopped = true; }
STAND_IN(bool, task_is_ending)(const struct task *task) { return task->is_stopped; }
STAND_IN(void, front_discard)(UNUSED struct front *front) {}
STAND_IN(void, door_front_time_out)(UNUSED struct front *front, UNUSED uint64_t after_ms) {}
STAND_IN(bool, visitor_admit)(UNUSED struct visitor *visitor) { return true; }
/* clang-format on */

static enum status identify(UNUSED void *context, struct call *call, struct error *error)
{
    struct claim claim;
    enum status status = claim_read(&stage.edition, -1, call->authorization, &call->arena, &claim, error);
    REQUIRE(status != STATUS_OK || claim_resolve(&stage.edition, &claim, &call->client));
    return status;
}

static void append_no_metrics(UNUSED void *context, UNUSED const struct api_client *client, UNUSED struct buffer *out)
{
}

static void ignore(UNUSED int fd, UNUSED short what, UNUSED void *context)
{
}

static void set_up(struct server *server, struct edition *edition)
{
    *edition = (struct edition){.policies = stage.policies, .policy_count = ADMIN, .token_hashes = stage.token_hashes};
    REQUIRE(config_parse("c", span_view_string(config_text), &edition->arena, &edition->config, &(struct error){0}));
    for (enum client client = 0; client < STRANGER; client++)
        audit_digest(span_view_string(client_tokens[client]), stage.token_hashes[client]);
    for (enum client client = 0; client < ADMIN; client++) {
        struct served_policy *served = stage.policies[client] = &stage.served[client];
        *served = (struct served_policy){client_names[client], .input = {"p", .text = span_view_string(policy_text)}};
        policy_kept(&served->policy, policy_text);
    }
    server->edition = edition;
    server->loop.events = memory_require(event_base_new());
    server->slot_gone = loop_timer_new(&server->loop, ignore, NULL);
}

struct api *gateway_open(void)
{
    static const struct api_gateway routes = {identify, api_task_create, api_task_renew, append_no_metrics};
    struct server *server = &stage.server;
    if (!server->edition)
        set_up(server, &stage.edition);
    server->last_serial = 0;
    api_open(&server->api, &server->loop, &routes, server);
    return &server->api;
}

static bool is_refused(const struct policy *policy, const char *request)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct question question;
    REQUIRE(question_parse(span_view_string(request), &arena, &question, &(struct error){0}));
    return decide_request(policy, &question.request).reason;
}

static void get_ready(struct task *task, enum client caller)
{
    const struct slot *slot = task->slot;
    REQUIRE(caller < ADMIN && slot->first == &stage.served[caller]);
    REQUIRE(is_refused(slot->order.policy, "b.test") && is_refused(slot->order.policy, "a.test/private"));
    REQUIRE(task->door.ready(task->door.context, &(struct door_offer){0}, &(struct error){0}));
    task->door.ready = NULL;
}

/* Says whether there was one. */
static bool answer_order(struct task *task, enum client caller)
{
    CLEANUP(parcel_free) struct parcel order = {0}, answer = {0};
    if (parcel_poll(task->proxy, MAX_ORDER_BYTES, &order) != PARCEL_READY)
        return false;
    enum steering_verb verb = steering_order_unpack(&order).verb;
    REQUIRE(verb != STEER_RELOAD && (caller == ADMIN || (verb != STEER_GRANT && verb != STEER_APPROVE)));
    steering_answer_pack(&(struct steering_answer){.json = SPAN("{\"approvals\":[{\"id\":1}]}")}, &answer);
    answer.reader.rest = buffer_view(&answer.bytes);
    steering_queue_hear(&task->steering, &answer);
    return true;
}

static void settle_task(struct task *task, enum client caller)
{
    const char *owner = task->slot->caller.user;
    bool is_touched = task->is_stopped || task->expires_us != task->slot->entry.expires_us;
    task->expires_us = task->slot->entry.expires_us;
    REQUIRE(task->expires_us && task->expires_us <= clock_steady_us() + MAX_TTL_US);
    if (task->door.ready)
        get_ready(task, caller);
    while (answer_order(task, caller))
        is_touched = true;
    REQUIRE(!is_touched || caller == ADMIN || (caller != STRANGER && strcmp(owner, client_names[caller]) == 0));

    CLEANUP(buffer_free) struct buffer record = {0};
    buffer_printf(&record, "{\"task\":\"t\",\"seq\":1,\"event\":\"dns\",\"user\":\"%s\",\"prev\":\"\"}", owner);
    task->listener.on_record(task->listener.context, buffer_view(&record));
    if (task->is_stopped)
        task->listener.on_over(task->listener.context);
}

void gateway_settle(enum client caller)
{
    size_t count = 0;
    for (struct slot *next = LIST_FIRST(&stage.server.slots), *slot; (slot = next); count++) {
        next = LIST_NEXT(slot, in_server);
        settle_task(slot->entry.task, caller);
    }
    REQUIRE(count <= MAX_TASKS);
}

void gateway_close(void)
{
    struct server *server = &stage.server;
    for (struct slot *next = LIST_FIRST(&server->slots), *slot; (slot = next);) {
        next = LIST_NEXT(slot, in_server);
        slot_end(slot);
    }
    api_close(&server->api);
    REQUIRE(LIST_EMPTY(&server->slots) && !stage.served[ALICE].holder_count && !stage.served[BOB].holder_count);
}
