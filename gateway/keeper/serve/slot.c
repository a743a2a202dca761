#include "gateway/keeper/serve/slot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/control/runtime_folder.h"
#include "rules/succession.h"

enum {
    SETTLE_LOOK_MS = 50,
    /* Nobody waits for it, as somebody does at the end of `run`. */
    SETTLE_PATIENCE_US = 25 * 1000 * 1000,
};

/* All tasks share the time and the memory that one's texts take. */
enum { MAX_DENIALS = 256, MAX_LABELS = 64, MAX_ARGUMENTS = 32 << 10 };
enum { DENIALS_MAX_BYTES = 32 << 10, LABELS_MAX_BYTES = 8 << 10, ARGUMENTS_MAX_BYTES = 1 << 20 };

static const struct bound {
    const char *what;
    size_t offset, max_count, max_bytes;
} bounds[] = {
    {"deny rules", offsetof(struct application, denials), MAX_DENIALS, DENIALS_MAX_BYTES},
    {"labels", offsetof(struct application, labels), MAX_LABELS, LABELS_MAX_BYTES},
    {"arguments", offsetof(struct application, argv), MAX_ARGUMENTS, ARGUMENTS_MAX_BYTES},
    {"variables", offsetof(struct application, environment), MAX_ARGUMENTS, ARGUMENTS_MAX_BYTES},
};

static enum status check_room(struct server *server, const struct claim *claim, struct error *error)
{
    if (server->api.is_draining) {
        error_set(error, "try again once it is back", "the gateway is shutting down");
        return STATUS_UNAVAILABLE;
    }
    size_t count = 0;
    const struct slot *other;
    LIST_FOREACH (other, &server->slots, in_server)
        count += other->stage != SLOT_SETTLING && strcmp(other->claim.key, claim->key) == 0;
    struct api_client client;
    if (claim_resolve(server->edition, claim, &client) && count < client.max_tasks)
        return STATUS_OK;
    if (!client.max_tasks) {
        error_set(error, "ask the gateway's operator for a policy", "the gateway lets you start no task");
        return STATUS_FORBIDDEN;
    }
    error_set(error, "wait for one to end, or ask the gateway's operator to raise `max-tasks`",
              "you have as many tasks as you may: %" PRIu64, client.max_tasks);
    server->refused_count++;
    return STATUS_TOO_MANY;
}

enum status slot_new(struct server *server, int local, struct span authorization, struct slot **out,
                     struct error *error)
{
    struct arena arena = {0};
    struct claim claim;
    enum status status = claim_read(server->edition, local, authorization, &arena, &claim, error);
    if (status != STATUS_OK || (status = check_room(server, &claim, error)) != STATUS_OK) {
        arena_free(&arena);
        return status;
    }
    struct slot *slot = *out = memory_new(sizeof *slot);
    slot->server = server;
    slot->claim = claim;
    slot->arena = arena;
    LIST_INSERT_HEAD(&server->slots, slot, in_server);
    return STATUS_OK;
}

static bool check_bounds(const struct application *application, struct error *error)
{
    for (const struct bound *bound = bounds; bound < bounds + COUNT(bounds); bound++) {
        const struct string_list *list = (const void *)((const char *)application + bound->offset);
        size_t bytes = 0;
        for (size_t i = 0; i < list->count; i++)
            bytes += strlen(list->items[i]);
        if (list->count > bound->max_count || bytes > bound->max_bytes)
            return error_set(error, "give fewer, or shorter ones",
                             "a gateway's task can have %zu %s, of %zu KiB in all", bound->max_count, bound->what,
                             bound->max_bytes >> 10);
    }
    return true;
}

static bool narrow(struct slot *slot, const struct string_list *denials, struct error *error)
{
    struct policy_input *input = &slot->input;
    *input = slot->first->input;
    for (size_t i = 0; i < denials->count; i++)
        *ARENA_PUSH(&slot->arena, input->settings, input->setting_count) =
            (struct policy_setting){"deny", denials->items[i]};
    return !denials->count || policy_load(input, &slot->narrowed, error);
}

static void write_order(struct slot *slot, const struct application *application)
{
    struct server *server = slot->server;
    struct served_policy *served = slot->first;
    struct arena *arena = &slot->arena;
    slot->caller = served->caller;
    slot->caller.user = claim_name(&slot->claim, arena);
    slot->caller.state_folder = arena_printf(arena, "%s", server->edition->config.state).ptr;
    slot->view =
        (struct view){arena, &slot->caller, served->view.sandbox, .current_folder = served->view.current_folder};
    slot->alerts.is_shared = true;
    slot->order = (struct task_order){.policy = slot->narrowed ? slot->narrowed : served->policy,
                                      .input = &slot->input,
                                      .view = &slot->view,
                                      .secrets = &served->secrets,
                                      .ledger = server->ledger,
                                      .argv = application->argv,
                                      .labels = application->labels,
                                      .name = application->name,
                                      .served_policy = served->name,
                                      .audit_folder = arena_printf(arena, "%s", server->edition->config.audit).ptr,
                                      .serial = ++server->last_serial,
                                      .alerts = &slot->alerts};
}

bool slot_choose_policy(struct slot *slot, const char *name, struct error *error)
{
    struct served_policy *served = claim_find_policy(slot->server->edition, &slot->claim, name, error);
    if (served && !slot->first) {
        slot->first = slot->current = served;
        served->holder_count += 2; /* once as each */
    }
    return served != NULL;
}

static enum status accept_application(struct slot *slot, const struct application *application, struct error *error)
{
    if (!slot_choose_policy(slot, application->policy, error))
        return STATUS_FORBIDDEN;
    if (!check_bounds(application, error) || !narrow(slot, &application->denials, error))
        return STATUS_BAD_REQUEST;
    write_order(slot, application);
    return task_log_check(&slot->order, error) ? STATUS_OK : STATUS_BAD_REQUEST;
}

static void on_over(void *context)
{
    slot_end(context);
}

static void on_record(void *context, struct span record)
{
    struct slot *slot = context;
    api_hear(&slot->server->api, &slot->entry, record);
}

enum status slot_open(struct slot *slot, const struct application *application, struct front *front,
                      struct error *error)
{
    enum status status = accept_application(slot, application, error);
    if (status != STATUS_OK) {
        front_discard(front);
        return status;
    }
    struct task_listener listener = {on_over, .context = slot, .on_record = on_record};
    if (task_new(slot->server->loop.events, &slot->order, front, &listener, &slot->outcome, &slot->entry.task, error) &&
        task_open(slot->entry.task, error))
        return STATUS_OK;
    if (!slot->outcome.was_shown_secret)
        return STATUS_UNAVAILABLE;
    /* The refusal tells the client that it was right, also if that was a guess. */
    struct error warning = *error;
    error_set_fix(&warning, "rotate that secret, unless the client is meant to have it");
    error_wrap(&warning, "the client %s knows a secret", slot->caller.user);
    error_report(&warning);
    return STATUS_BAD_REQUEST;
}

bool slot_launch(struct slot *slot, struct error *error)
{
    struct entry *entry = &slot->entry;
    entry->order = &slot->order;
    entry->outcome = &slot->outcome;
    entry->id = slot->order.name ? runtime_folder_name_socket(slot->order.name, &slot->arena) : slot->outcome.task;
    entry->policy = slot->first->name;
    entry->owner = slot->claim.key;
    api_add(&slot->server->api, entry);
    if (!task_launch(entry->task, error)) {
        outcome_fail(&slot->outcome, error);
        return false;
    }
    slot->stage = SLOT_RUNNING;
    slot_review(slot);
    return true;
}

static void complain(const struct slot *slot, const char *what, struct error error)
{
    error_wrap(&error, "task %s %s", slot->entry.id, what);
    error_report(&error);
}

struct change {
    struct slot *slot;
    struct served_policy *served; /* which it holds */
};

/* Otherwise a deny rule that comes with a new credential would miss it, for as long as its client renews it. */
static void fall_behind(struct slot *slot, const struct served_policy *next, struct error why)
{
    const struct served_policy *current = slot->current;
    if (!succession_takes_away(current->policy, current->input.text, next->policy, next->input.text)) {
        complain(slot, "keeps its old policy", why);
        return;
    }
    error_set_fix(&why, "to spare running tasks, narrow the rules in a reload of their own first");
    complain(slot, "is stopped, since its policy has become narrower", why);
    steering_queue_note(task_steering(slot->entry.task), SPAN("stop"));
    slot_stop(slot, STOP_POLICY_NARROWED);
}

static void on_reloaded(void *context, const struct steering_answer *answer)
{
    CLEANUP(memory_free) struct change *change = context;
    struct slot *slot = change->slot;
    if (!answer->json.len) {
        if (slot->stage == SLOT_RUNNING)
            fall_behind(slot, change->served, answer->error);
        change->served->holder_count--;
        return;
    }
    task_restock(slot->entry.task, &change->served->secrets);
    slot->current->holder_count--;
    slot->current = change->served;
}

void slot_review(struct slot *slot)
{
    if (slot->stage != SLOT_RUNNING)
        return;
    struct error error;
    struct served_policy *served = claim_find_policy(slot->server->edition, &slot->claim, slot->first->name, &error);
    if (!served) {
        complain(slot, "is stopped", (struct error){.cause = "its client may no longer use its policy"});
        slot_stop(slot, STOP_POLICY_WITHDRAWN);
    } else if (served != slot->current) {
        struct change *change = memory_new(sizeof *change);
        *change = (struct change){slot, served};
        served->holder_count++;
        steering_queue_order(task_steering(slot->entry.task),
                             &(struct steering_order){STEER_RELOAD, .text = served->input.text}, on_reloaded, change);
    }
}

void slot_stop(struct slot *slot, enum stop_cause cause)
{
    if (slot->stage == SLOT_RUNNING)
        task_stop(slot->entry.task, cause);
    else if (slot->stage == SLOT_ARRIVING)
        slot_end(slot);
}

static void settle(UNUSED int fd, UNUSED short what, void *context)
{
    struct slot *slot = context;
    struct server *server = slot->server;
    if (!alerts_recall(&slot->alerts, server->api.is_draining ? ALERTS_PATIENCE_US : SETTLE_PATIENCE_US)) {
        loop_run_after(slot->timer, SETTLE_LOOK_MS);
        return;
    }
    struct buffer *complaints = &slot->outcome.undelivered;
    alerts_finish(&slot->alerts, complaints);
    server->undelivered_count += buffer_size(complaints) > 0;
    UNUSED bool is_told = fd_write_all(STDERR_FILENO, buffer_view(complaints));
    if (slot->first) {
        slot->first->holder_count--;
        slot->current->holder_count--;
    }
    LIST_REMOVE(slot, in_server);
    loop_run_soon(server->slot_gone);
    event_free(slot->timer);
    outcome_free(&slot->outcome);
    policy_free(&slot->narrowed);
    arena_free(&slot->arena);
    free(slot);
}

void slot_end(struct slot *slot)
{
    bool had_task = slot->entry.task, is_listed = slot->entry.id;
    slot->stage = SLOT_SETTLING;
    task_end(&slot->entry.task);
    if (is_listed)
        api_remove(&slot->server->api, &slot->entry);
    if (is_listed && slot->outcome.has_failed)
        complain(slot, "failed", slot->outcome.error);
    /* A log that has no record is of no use, and a client could leave any number. */
    if (!is_listed && slot->outcome.audit)
        unlink(slot->outcome.audit);
    slot->on_ended(slot->context, had_task ? &slot->outcome : NULL);
    slot->timer = loop_timer_new(&slot->server->loop, settle, slot);
    settle(-1, 0, slot);
}
