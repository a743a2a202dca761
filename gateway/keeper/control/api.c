#include "gateway/keeper/control/api.h"

#include <jansson.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/emit.h"
#include "base/encoding.h"

struct route_entry {
    const char *method;
    const char *path; /* TASK stands for the task's id, and ID for any segment */
    void (*serve)(struct api *api, struct call *call, struct steering_order order);
    enum steering_verb verb;
};

static void emit_task(struct buffer *out, const struct api *api)
{
    const struct task_order *order = api->order;
    struct task_origin origin = task_origin(api->task);
    CLEANUP(buffer_free) struct buffer digits = {0};
    hex_encode(&digits, (struct span){origin.chain.prev, CHAIN_HASH_BYTES});
    emit_object(out, NULL);
    emit_string(out, "id", api->outcome->task);
    emit_number(out, "pid", getpid());
    emit_number(out, "ms", (clock_steady_us() - origin.started_us) / 1000);
    emit_strings(out, "argv", order->argv.items, order->argv.count);
    emit_string(out, "cwd", order->view->workdir);
    emit_string(out, "policy", order->input->path);
    task_order_emit_labels(order, out);
    emit_string(out, "audit", api->outcome->audit);
    emit_span(out, "start_hash", buffer_view(&digits));
    emit_object_end(out);
}

static void list_tasks(struct api *api, struct call *call, UNUSED struct steering_order order)
{
    CLEANUP(buffer_free) struct buffer json = {0};
    buffer_append_string(&json, "{\"tasks\":[");
    emit_task(&json, api);
    buffer_append_string(&json, "]}");
    call_answer(call, 200, buffer_view(&json));
}

static void show_task(struct api *api, struct call *call, UNUSED struct steering_order order)
{
    CLEANUP(buffer_free) struct buffer json = {0};
    emit_task(&json, api);
    call_answer(call, 200, buffer_view(&json));
}

static void stop_task(struct api *api, struct call *call, UNUSED struct steering_order order)
{
    *ARENA_PUSH(&api->arena, api->stoppers, api->stopper_count) = call;
    helm_note(task_helm(api->task), SPAN("stop"));
    task_stop(api->task);
}

static void on_answer(void *context, const struct steering_answer *answer)
{
    if (answer->json.len)
        call_answer(context, 200, answer->json);
    else
        call_fail(context, 400, &answer->error);
}

static void pass_on(struct api *api, struct call *call, struct steering_order order)
{
    helm_order(task_helm(api->task), &order, on_answer, call);
}

static bool read_rule(struct call *call, struct steering_order *order, struct error *error)
{
    struct span text = buffer_view(&call->body);
    json_t *body = json_loadb(text.ptr, text.len, JSON_REJECT_DUPLICATES, NULL);
    const char *rule, *time = NULL;
    bool is_read = json_unpack(body, "{s:s, s?s !}", "rule", &rule, "for", &time) == 0 ||
                   error_set(error, "send {\"rule\":RULE}, with \"for\":TIME if you like", "cannot read the body");
    if (is_read) {
        order->text = arena_printf(&call->arena, "%s", rule);
        is_read = !time || (units_parse_duration(span_view_string(time), &order->lasts_us, error) &&
                            (order->lasts_us || error_set(error, "give a longer time", "a grant cannot last no time")));
    }
    json_decref(body);
    return is_read;
}

static void pass_rule_on(struct api *api, struct call *call, struct steering_order order)
{
    struct error error;
    if (read_rule(call, &order, &error))
        pass_on(api, call, order);
    else
        call_fail(call, 400, &error);
}

static const struct route_entry routes[] = {
    {"GET", "/v1/tasks", .serve = list_tasks},
    {"GET", "/v1/tasks/TASK", .serve = show_task},
    {"DELETE", "/v1/tasks/TASK", .serve = stop_task},
    {"GET", "/v1/tasks/TASK/grants", pass_on, STEER_GRANTS},
    {"POST", "/v1/tasks/TASK/grants", pass_rule_on, STEER_GRANT},
    {"DELETE", "/v1/tasks/TASK/grants", pass_rule_on, STEER_REVOKE},
    {"GET", "/v1/approvals", pass_on, STEER_APPROVALS},
    {"POST", "/v1/approvals/ID", pass_on, STEER_APPROVE},
    {"DELETE", "/v1/approvals/ID", pass_on, STEER_REFUSE},
};

static bool fits(struct span pattern, struct span path, const char *task, struct span *id)
{
    for (struct span wanted, given; span_next(&pattern, '/', &wanted);) {
        if (!span_next(&path, '/', &given))
            return false;
        if (span_equal(wanted, SPAN("ID")))
            *id = given;
        else if (!span_equal(given, span_equal(wanted, SPAN("TASK")) ? span_view_string(task) : wanted))
            return false;
    }
    return path.len == 0;
}

void api_serve(void *context, struct call *call)
{
    struct api *api = context;
    if (!api->task) {
        call_fail(call, 503, &(struct error){.cause = "the task has ended"});
        return;
    }
    for (const struct route_entry *route = routes; route < routes + COUNT(routes); route++) {
        struct steering_order order = {.verb = route->verb};
        if (span_equal(call->method, span_view_string(route->method)) &&
            fits(span_view_string(route->path), call->path, api->outcome->task, &order.text)) {
            route->serve(api, call, order);
            return;
        }
    }
    call_fail(call, 404, &(struct error){.cause = "the control API has no such method and path"});
}

void api_finish(struct api *api)
{
    api->task = NULL;
    for (size_t i = 0; i < api->stopper_count; i++)
        call_answer(api->stoppers[i], 200, SPAN("{}"));
    arena_free(&api->arena);
}
