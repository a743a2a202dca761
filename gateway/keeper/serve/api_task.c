#include "gateway/keeper/serve/api_task.h"

#include "base/clock.h"
#include "base/emit.h"
#include "gateway/keeper/fronts/door.h"
#include "gateway/keeper/serve/slot.h"

#define USUAL_TTL_US (UINT64_C(60) * 60 * 1000 * 1000)

/* It lives in the slot's arena. */
struct api_task {
    struct slot *slot;
    struct call *call; /* until it has been answered */
    struct front *door;
    struct event *expiry;
};

static void await_expiry(UNUSED int fd, UNUSED short what, void *context)
{
    /* The loop's timers stand still while the machine sleeps, and a ttl does not. */
    enum { LONGEST_WAIT_MS = 1000 };
    const struct api_task *self = context;
    const struct entry *entry = &self->slot->entry;
    uint64_t now_us = clock_steady_us(), wait_ms = (entry->expires_us - now_us) / 1000 + 1;
    if (now_us < entry->expires_us)
        loop_run_after(self->expiry, wait_ms < LONGEST_WAIT_MS ? wait_ms : LONGEST_WAIT_MS);
    else
        door_front_time_out(self->door, (entry->expires_us - task_origin(entry->task).started_us) / 1000);
}

static void set_ttl(struct api_task *self, uint64_t ttl_us)
{
    self->slot->entry.expires_us = clock_steady_us() + ttl_us;
    loop_run_soon(self->expiry);
}

static bool read_ttl(const struct server *server, const char *text, uint64_t *out_us, struct error *error)
{
    uint64_t most_us = server->edition->config.max_ttl_us;
    *out_us = USUAL_TTL_US < most_us ? USUAL_TTL_US : most_us;
    if (text && !units_parse_duration(span_view_string(text), out_us, error))
        return error_wrap(error, "ttl");
    return *out_us <= most_us || error_set(error, "ask for another, and renew it with PATCH /v1/tasks/ID",
                                           "a ttl on this gateway is at most %jus", (uintmax_t)(most_us / 1000 / 1000));
}

static const char *keep(const char *text, struct arena *arena)
{
    return text ? arena_printf(arena, "%s", text).ptr : NULL;
}

static bool read_denials(const json_t *rules, struct arena *arena, struct string_list *out, struct error *error)
{
    bool is_valid = !rules || json_is_array(rules);
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const char *rule = json_string_value(json_array_get(rules, i));
        string_list_add(out, keep(rule, arena), arena);
        is_valid &= rule != NULL;
    }
    return is_valid || error_set(error, "write \"deny\":[\"DELETE example.com\"]", "\"deny\" is a list of rules");
}

static bool read_labels(json_t *labels, struct arena *arena, struct string_list *out, struct error *error)
{
    bool is_valid = !labels || json_is_object(labels);
    const char *key;
    const json_t *value;
    json_object_foreach (labels, key, value) {
        is_valid &= key[0] && !strchr(key, '=') && json_is_string(value);
        if (is_valid)
            string_list_add(out, arena_printf(arena, "%s=%s", key, json_string_value(value)).ptr, arena);
    }
    return is_valid || error_set(error, "write \"labels\":{\"team\":\"a\"}, with no = in a key",
                                 "\"labels\" is an object of strings");
}

static bool read_application(struct call *call, struct slot *slot, struct application *out, uint64_t *ttl_us,
                             struct error *error)
{
    const char *policy, *name = NULL, *ttl = NULL;
    json_t *denials = NULL, *labels = NULL;
    if (!call_read(
            call, error,
            "{\"policy\":NAME}, with any of \"ttl\", \"deny\", \"labels\" and \"name\": a client can only narrow",
            "{s:s, s?s, s?o, s?o, s?s !}", "policy", &policy, "ttl", &ttl, "deny", &denials, "labels", &labels, "name",
            &name))
        return false;
    struct arena *arena = &slot->arena;
    *out = (struct application){keep(policy, arena), .name = keep(name, arena)};
    return read_ttl(slot->server, ttl, ttl_us, error) && read_denials(denials, arena, &out->denials, error) &&
           read_labels(labels, arena, &out->labels, error);
}

static struct call *take_call(struct api_task *self)
{
    struct call *call = self->call;
    self->call = NULL;
    return call;
}

static bool on_ready(void *context, const struct door_offer *offer, struct error *error)
{
    struct api_task *self = context;
    CLEANUP(buffer_free) struct buffer roots = {0};
    if (!self->call->leg)
        return error_set(error, NULL, "its client hung up before it had the answer");
    if (!trust_append_bundle(&offer->trust, &roots, error))
        return false;
    CLEANUP(buffer_wipe) struct buffer json = {0};
    emit_object(&json, NULL);
    entry_emit(&self->slot->entry, &json);
    emit_span(&json, "address", offer->address);
    emit_span(&json, "ca", buffer_view(&roots));
    emit_object(&json, "env");
    for (size_t i = 0; i < offer->variables.count; i++) {
        struct span name, value;
        span_split(span_view_string(offer->variables.items[i]), '=', &name, &value);
        emit_pair(&json, name, value);
    }
    emit_object_end(&json);
    emit_object_end(&json);
    call_answer(take_call(self), STATUS_CREATED, buffer_view(&json));
    return true;
}

static void on_ended(void *context, const struct outcome *outcome)
{
    static const struct error early_end = {"the task ended before it was ready", "try again"};
    struct api_task *self = context;
    event_free(self->expiry);
    if (self->call)
        call_fail(take_call(self), STATUS_UNAVAILABLE, outcome && outcome->has_failed ? &outcome->error : &early_end);
}

static enum status start(struct api_task *self, struct error *error)
{
    struct slot *slot = self->slot;
    struct application application;
    uint64_t ttl_us;
    if (!read_application(self->call, slot, &application, &ttl_us, error))
        return STATUS_BAD_REQUEST;
    struct door_place place = slot->server->edition->config.proxy.place;
    /* The offer may come after a reload. The key has gone to the proxy by then. */
    place.certificates = arena_copy(&slot->arena, place.certificates);
    if (!door_front_new(&place, &(struct door_listener){on_ready, self}, &self->door, error))
        return STATUS_UNAVAILABLE;
    enum status status = slot_open(slot, &application, self->door, error);
    if (status != STATUS_OK)
        return status;
    if (!slot_launch(slot, error))
        return STATUS_UNAVAILABLE;
    set_ttl(self, ttl_us);
    return STATUS_OK;
}

void api_task_create(void *context, struct call *call)
{
    struct slot *slot;
    struct error error;
    enum status status = slot_new(context, visitor_local_fd(call->visitor), call->authorization, &slot, &error);
    if (status != STATUS_OK) {
        call_fail(call, status, &error);
        return;
    }
    struct api_task *self = slot->context = arena_alloc(&slot->arena, 1, sizeof *self);
    *self = (struct api_task){slot, call, .expiry = loop_timer_new(&slot->server->loop, await_expiry, self)};
    slot->on_ended = on_ended;
    if ((status = start(self, &error)) == STATUS_OK)
        return;
    call_fail(take_call(self), status, &error);
    slot_end(slot);
}

void api_task_renew(void *context, struct call *call, struct entry *entry)
{
    struct error error;
    const char *ttl;
    uint64_t ttl_us;
    if (!entry->expires_us) {
        call_fail(call, STATUS_BAD_REQUEST, &(struct error){.cause = "that task has no ttl: it ends with its client"});
    } else if (task_is_ending(entry->task)) {
        call_fail(call, STATUS_NOT_FOUND, &(struct error){.cause = "the task has ended"});
    } else if (!call_read(call, &error, "{\"ttl\":TIME}", "{s:s !}", "ttl", &ttl) ||
               !read_ttl(context, ttl, &ttl_us, &error)) {
        call_fail(call, STATUS_BAD_REQUEST, &error);
    } else {
        set_ttl(CONTAINER_OF(entry, struct slot, entry)->context, ttl_us);
        entry_answer(entry, call);
    }
}
