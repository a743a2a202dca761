#include "gateway/keeper/control/api.h"

#include "base/emit.h"
#include "base/encoding.h"
#include "gateway/keeper/control/relay.h"

/* A call, and what its route has made of it. */
struct request {
    struct api *api;
    struct call *call;
    struct entry *entry;         /* that TASK names, or that holds ID */
    struct steering_order order; /* its text is ID */
};

enum audience {
    FOR_ANYBODY,
    FOR_CLIENTS,
    FOR_GATEWAYS_CLIENTS,
    FOR_THE_VERB, /* the clients that may give its order */
};

struct route_entry {
    const char *method;
    const char *path; /* TASK stands for a task's id, and ID for a held request's */
    void (*serve)(struct request *request);
    enum audience audience;
    enum steering_verb verb;
};

static void list_tasks(struct request *request)
{
    CLEANUP(buffer_free) struct buffer json = {0};
    emit_object(&json, NULL);
    emit_list(&json, "tasks");
    const struct entry *entry;
    TAILQ_FOREACH (entry, &request->api->roster, in_roster) {
        if (!entry_is_seen_by(entry, &request->call->client))
            continue;
        emit_object(&json, NULL);
        entry_emit(entry, &json);
        emit_object_end(&json);
    }
    emit_list_end(&json);
    emit_object_end(&json);
    call_answer(request->call, STATUS_OK, buffer_view(&json));
}

static void create_task(struct request *request)
{
    request->api->gateway->create(request->api->context, request->call);
}

static void show_task(struct request *request)
{
    entry_answer(request->entry, request->call);
}

static void renew_task(struct request *request)
{
    request->api->gateway->renew(request->api->context, request->call, request->entry);
}

/* It takes the place of one whose client has gone, so the bound on connections bounds these too. */
static void await_end(struct entry *entry, struct call *call)
{
    for (size_t i = 0; i < entry->stopper_count; i++) {
        if (entry->stoppers[i]->leg)
            continue;
        call_answer(entry->stoppers[i], STATUS_OK, SPAN(""));
        entry->stoppers[i] = call;
        return;
    }
    *ARENA_PUSH(&entry->arena, entry->stoppers, entry->stopper_count) = call;
}

static void stop_task(struct request *request)
{
    struct entry *entry = request->entry;
    if (!entry->stopper_count)
        steering_queue_note(task_steering(entry->task), SPAN("stop"));
    await_end(entry, request->call);
    task_stop(entry->task, request->api->gateway ? STOP_ORDERED_AT_GATEWAY : STOP_ORDERED);
}

static void pass_on(struct request *request)
{
    relay_order(request->api->loop, request->call, request->entry, &request->order);
}

static bool read_rule(struct call *call, struct steering_order *order, struct error *error)
{
    const char *rule, *time = NULL;
    if (!call_read(call, error, "{\"rule\":RULE}, with \"for\":TIME if you like", "{s:s, s?s !}", "rule", &rule, "for",
                   &time))
        return false;
    order->text = span_view_string(rule);
    return !time || units_parse_duration(span_view_string(time), &order->lasts_us, error);
}

static void pass_rule_on(struct request *request)
{
    struct error error;
    if (read_rule(request->call, &request->order, &error))
        pass_on(request);
    else
        call_fail(request->call, STATUS_BAD_REQUEST, &error);
}

static void list_approvals(struct request *request)
{
    relay_list_approvals(request->api->loop, request->call, &request->api->roster, request->entry);
}

static void stream_events(struct request *request)
{
    events_subscribe(&request->api->events, request->call);
}

static void show_metrics(struct request *request)
{
    struct api *api = request->api;
    const struct api_client *client = &request->call->client;
    bool is_monitor = client_is_monitor(client);
    const struct entry *entry;
    TAILQ_FOREACH (entry, &api->roster, in_roster)
        if (is_monitor || entry_is_seen_by(entry, client))
            task_follow(entry->task);
    CLEANUP(buffer_free) struct buffer text = {0};
    metrics_append(&api->metrics, is_monitor ? NULL : client->key, &text);
    if (is_monitor)
        metrics_append_one(&text, "events_dropped_total", "Events that slow readers have missed.",
                           api->events.dropped_count);
    if (api->gateway)
        api->gateway->append_metrics(api->context, client, &text);
    call_answer_text(request->call, "text/plain; version=0.0.4; charset=utf-8", buffer_view(&text));
}

static void show_health(struct request *request)
{
    if (request->api->is_draining)
        call_fail(request->call, STATUS_UNAVAILABLE, &(struct error){.cause = "the gateway is shutting down"});
    else
        call_answer(request->call, STATUS_OK, SPAN("{\"status\":\"ok\"}"));
}

static const struct route_entry routes[] = {
    {"GET", "/v1/tasks", list_tasks, .audience = FOR_CLIENTS},
    {"POST", "/v1/tasks", create_task, .audience = FOR_GATEWAYS_CLIENTS},
    {"GET", "/v1/tasks/TASK", show_task, .audience = FOR_CLIENTS},
    {"PATCH", "/v1/tasks/TASK", renew_task, .audience = FOR_GATEWAYS_CLIENTS},
    {"DELETE", "/v1/tasks/TASK", stop_task, .audience = FOR_CLIENTS},
    {"GET", "/v1/tasks/TASK/grants", pass_on, FOR_THE_VERB, STEER_GRANTS},
    {"POST", "/v1/tasks/TASK/grants", pass_rule_on, FOR_THE_VERB, STEER_GRANT},
    {"DELETE", "/v1/tasks/TASK/grants", pass_rule_on, FOR_THE_VERB, STEER_REVOKE},
    {"GET", "/v1/tasks/TASK/approvals", list_approvals, FOR_THE_VERB, STEER_APPROVALS},
    {"GET", "/v1/approvals", list_approvals, FOR_THE_VERB, STEER_APPROVALS},
    {"POST", "/v1/approvals/ID", pass_on, FOR_THE_VERB, STEER_APPROVE},
    {"DELETE", "/v1/approvals/ID", pass_on, FOR_THE_VERB, STEER_REFUSE},
    {"GET", "/v1/events", stream_events, .audience = FOR_CLIENTS},
    {"GET", "/metrics", show_metrics, .audience = FOR_CLIENTS},
    {"GET", "/healthz", show_health, .audience = FOR_ANYBODY},
};

static bool fits(struct span pattern, struct span path, struct span *id)
{
    for (struct span wanted, given; span_next(&pattern, '/', &wanted);) {
        if (!span_next(&path, '/', &given))
            return false;
        if (span_equal(wanted, SPAN("TASK")) || span_equal(wanted, SPAN("ID")))
            *id = given;
        else if (!span_equal(given, wanted))
            return false;
    }
    return path.len == 0;
}

static const struct route_entry *find_route(const struct api *api, const struct call *call, struct span *id)
{
    for (const struct route_entry *route = routes; route < routes + COUNT(routes); route++) {
        *id = SPAN("");
        if (span_equal(call->method, span_view_string(route->method)) &&
            fits(span_view_string(route->path), call->path, id) &&
            (api->gateway || route->audience != FOR_GATEWAYS_CLIENTS))
            return route;
    }
    return NULL;
}

static enum status identify(struct api *api, struct call *call, struct error *error)
{
    call->client = (struct api_client){.key = "", .is_admin = !api->gateway};
    return api->gateway ? api->gateway->identify(api->context, call, error) : STATUS_OK;
}

/* A task's own socket has only that task, and does not know the serial number that a gateway may have given it. */
static struct entry *find_holder(const struct request *request)
{
    uint64_t id;
    struct entry *entry =
        span_parse_number(request->order.text, UINT64_MAX, &id) ? TAILQ_FIRST(&request->api->roster) : NULL;
    while (entry && request->api->gateway && entry->order->serial != id / STEERING_IDS_PER_TASK)
        entry = TAILQ_NEXT(entry, in_roster);
    return entry && entry_is_seen_by(entry, &request->call->client) ? entry : NULL;
}

/* Another client's task looks like none. */
static bool find_subject(struct request *request, const struct route_entry *route, struct span id, struct error *error)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    percent_decode(&name, id);
    if (strstr(route->path, "TASK"))
        return (request->entry = entry_find(&request->api->roster, &request->call->client, buffer_view(&name))) ||
               error_set(error, "GET /v1/tasks lists your tasks", "no running task has the id \"%.*s\"", SPAN_ARG(id));
    request->order.text = id;
    return !strstr(route->path, "ID") || (request->entry = find_holder(request)) ||
           error_set(error, "`lychgate ps` lists those that are", "no request with the id \"%.*s\" is held",
                     SPAN_ARG(id));
}

static enum status check(struct request *request, const struct route_entry *route, struct span id, struct error *error)
{
    struct call *call = request->call;
    if (!request->api->loop) {
        error_set(error, NULL, request->api->gateway ? "the gateway is shutting down" : "the task has ended");
        return STATUS_UNAVAILABLE;
    }
    if (route && route->audience == FOR_ANYBODY)
        return STATUS_OK;
    enum status status = identify(request->api, call, error);
    if (status != STATUS_OK)
        return status;
    if (!visitor_admit(call->visitor)) {
        error_set(error, "close some", "you have too many connections to the gateway");
        return STATUS_TOO_MANY;
    }
    if (!route) {
        error_set(error, NULL, "the control API has no such method and path");
        return STATUS_NOT_FOUND;
    }
    if (!find_subject(request, route, id, error))
        return STATUS_NOT_FOUND;
    request->order.verb = route->verb;
    if (route->audience != FOR_THE_VERB || client_may_order(&call->client, route->verb))
        return STATUS_OK;
    error_set(error, "ask a client that has `admin: true` in the gateway's config",
              "only an admin may grant or approve");
    return STATUS_FORBIDDEN;
}

static void on_arrived(void *context, struct call *call)
{
    struct request request = {context, .call = call};
    struct span id;
    const struct route_entry *route = find_route(request.api, call, &id);
    struct error error;
    enum status status = check(&request, route, id, &error);
    if (route && status == STATUS_OK)
        route->serve(&request);
    else
        call_fail(call, status, &error);
}

void api_open(struct api *api, struct loop *loop, const struct api_gateway *gateway, void *context)
{
    *api = (struct api){loop, gateway, context, .events = {loop, .roster = &api->roster}};
    TAILQ_INIT(&api->roster);
}

void api_serve(struct api *api, struct visitor *visitor, struct leg *leg)
{
    call_start(visitor, leg, on_arrived, api);
}

void api_add(struct api *api, struct entry *entry)
{
    TAILQ_INSERT_TAIL(&api->roster, entry, in_roster);
    entry->counters = metrics_counters(&api->metrics, api->gateway ? entry->policy : "", entry->owner);
    counters_add_start(entry->counters);
}

void api_hear(struct api *api, const struct entry *entry, struct span line)
{
    counters_add_record(entry->counters, line);
    events_publish(&api->events, entry, line);
}

void api_remove(struct api *api, struct entry *entry)
{
    TAILQ_REMOVE(&api->roster, entry, in_roster);
    counters_add_end(entry->counters, outcome_ended_by(entry->outcome));
    CLEANUP(buffer_free) struct buffer result = {0};
    outcome_append_result(entry->outcome, &result);
    for (size_t i = 0; i < entry->stopper_count; i++)
        call_answer(entry->stoppers[i], STATUS_OK, buffer_view(&result));
    arena_free(&entry->arena);
}

static bool is_still_known(void *context, struct call *call)
{
    return identify(context, call, &(struct error){0}) == STATUS_OK;
}

void api_review_clients(struct api *api)
{
    events_review(&api->events, is_still_known, api);
}

void api_close(struct api *api)
{
    events_review(&api->events, NULL, NULL);
    metrics_free(&api->metrics);
    api->loop = NULL;
}
