#include "gateway/keeper/serve/tenancy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/control/desk.h"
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
    const struct tenancy *other;
    LIST_FOREACH (other, &server->tenancies, in_server)
        count += other->stage != TENANCY_SETTLING && strcmp(other->claim.key, claim->key) == 0;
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

enum status tenancy_new(struct server *server, int local, struct span authorization, struct tenancy **out,
                        struct error *error)
{
    struct arena arena = {0};
    struct claim claim;
    enum status status = claim_read(server->edition, local, authorization, &arena, &claim, error);
    if (status != STATUS_OK || (status = check_room(server, &claim, error)) != STATUS_OK) {
        arena_free(&arena);
        return status;
    }
    struct tenancy *tenancy = *out = memory_new(sizeof *tenancy);
    tenancy->server = server;
    tenancy->claim = claim;
    tenancy->arena = arena;
    LIST_INSERT_HEAD(&server->tenancies, tenancy, in_server);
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

static bool narrow(struct tenancy *tenancy, const struct string_list *denials, struct error *error)
{
    struct policy_input *input = &tenancy->input;
    *input = tenancy->first->input;
    for (size_t i = 0; i < denials->count; i++)
        *ARENA_PUSH(&tenancy->arena, input->settings, input->setting_count) =
            (struct policy_setting){"deny", denials->items[i]};
    return !denials->count || policy_load(input, &tenancy->narrowed, error);
}

static void write_order(struct tenancy *tenancy, const struct application *application)
{
    struct server *server = tenancy->server;
    struct charter *charter = tenancy->first;
    struct arena *arena = &tenancy->arena;
    tenancy->caller = charter->caller;
    tenancy->caller.user = claim_name(&tenancy->claim, arena);
    tenancy->caller.state_folder = arena_printf(arena, "%s", server->edition->config.state).ptr;
    tenancy->view = (struct view){arena, &tenancy->caller, .current_folder = charter->view.current_folder};
    tenancy->alerts.is_shared = true;
    tenancy->order = (struct task_order){.policy = tenancy->narrowed ? tenancy->narrowed : charter->policy,
                                         .input = &tenancy->input,
                                         .view = &tenancy->view,
                                         .pantry = &charter->pantry,
                                         .ledger = server->ledger,
                                         .argv = application->argv,
                                         .labels = application->labels,
                                         .name = application->name,
                                         .audit_folder = arena_printf(arena, "%s", server->edition->config.audit).ptr,
                                         .serial = ++server->last_serial,
                                         .alerts = &tenancy->alerts};
}

static enum status accept_application(struct tenancy *tenancy, const struct application *application,
                                      struct error *error)
{
    tenancy->first = claim_find_charter(tenancy->server->edition, &tenancy->claim, application->policy, error);
    if (!tenancy->first)
        return STATUS_FORBIDDEN;
    tenancy->current = tenancy->first;
    tenancy->first->holder_count += 2;
    if (!check_bounds(application, error) || !narrow(tenancy, &application->denials, error))
        return STATUS_BAD_REQUEST;
    write_order(tenancy, application);
    return task_log_check(&tenancy->order, error) ? STATUS_OK : STATUS_BAD_REQUEST;
}

static void on_over(void *context)
{
    tenancy_end(context);
}

static void on_record(void *context, struct span record)
{
    struct tenancy *tenancy = context;
    api_hear(&tenancy->server->api, &tenancy->entry, record);
}

enum status tenancy_open(struct tenancy *tenancy, const struct application *application, struct front *front,
                         struct error *error)
{
    enum status status = accept_application(tenancy, application, error);
    if (status != STATUS_OK) {
        front_discard(front);
        return status;
    }
    struct task_listener listener = {on_over, .context = tenancy, .on_record = on_record};
    if (task_new(tenancy->server->loop.events, &tenancy->order, front, &listener, &tenancy->outcome,
                 &tenancy->entry.task, error) &&
        task_open(tenancy->entry.task, error))
        return STATUS_OK;
    if (!tenancy->outcome.was_shown_secret)
        return STATUS_UNAVAILABLE;
    /* The refusal tells the client that it was right, also if that was a guess. */
    struct error warning = *error;
    error_set_fix(&warning, "rotate that secret, unless the client is meant to have it");
    error_wrap(&warning, "the client %s knows a secret", tenancy->caller.user);
    error_report(&warning);
    return STATUS_BAD_REQUEST;
}

bool tenancy_launch(struct tenancy *tenancy, struct error *error)
{
    struct entry *entry = &tenancy->entry;
    entry->order = &tenancy->order;
    entry->outcome = &tenancy->outcome;
    entry->id = tenancy->order.name ? desk_name(tenancy->order.name, &tenancy->arena) : tenancy->outcome.task;
    entry->policy = tenancy->first->name;
    entry->owner = tenancy->claim.key;
    api_add(&tenancy->server->api, entry);
    if (!task_launch(entry->task, error)) {
        outcome_fail(&tenancy->outcome, error);
        return false;
    }
    tenancy->stage = TENANCY_RUNNING;
    tenancy_review(tenancy);
    return true;
}

static void complain(const struct tenancy *tenancy, const char *what, struct error error)
{
    error_wrap(&error, "task %s %s", tenancy->entry.id, what);
    error_report(&error);
}

struct change {
    struct tenancy *tenancy;
    struct charter *charter; /* which it holds */
};

/* Otherwise a deny rule that comes with a new credential would miss it, for as long as its client renews it. */
static void fall_behind(struct tenancy *tenancy, const struct charter *next, struct error why)
{
    const struct charter *current = tenancy->current;
    if (!succession_takes_away(current->policy, current->input.text, next->policy, next->input.text)) {
        complain(tenancy, "keeps its old policy", why);
        return;
    }
    error_set_fix(&why, "to spare running tasks, narrow the rules in a reload of their own first");
    complain(tenancy, "is stopped, since its policy has become narrower", why);
    helm_note(task_helm(tenancy->entry.task), SPAN("stop"));
    tenancy_stop(tenancy);
}

static void on_reloaded(void *context, const struct steering_answer *answer)
{
    CLEANUP(memory_free) struct change *change = context;
    struct tenancy *tenancy = change->tenancy;
    if (!answer->json.len) {
        if (tenancy->stage == TENANCY_RUNNING)
            fall_behind(tenancy, change->charter, answer->error);
        change->charter->holder_count--;
        return;
    }
    task_restock(tenancy->entry.task, &change->charter->pantry);
    tenancy->current->holder_count--;
    tenancy->current = change->charter;
}

void tenancy_review(struct tenancy *tenancy)
{
    if (tenancy->stage != TENANCY_RUNNING)
        return;
    struct error error;
    struct charter *charter =
        claim_find_charter(tenancy->server->edition, &tenancy->claim, tenancy->first->name, &error);
    if (!charter) {
        complain(tenancy, "is stopped", (struct error){.cause = "its client may no longer use its policy"});
        tenancy_stop(tenancy);
    } else if (charter != tenancy->current) {
        struct change *change = memory_new(sizeof *change);
        *change = (struct change){tenancy, charter};
        charter->holder_count++;
        helm_order(task_helm(tenancy->entry.task), &(struct steering_order){STEER_RELOAD, .text = charter->input.text},
                   on_reloaded, change);
    }
}

void tenancy_stop(struct tenancy *tenancy)
{
    if (tenancy->stage == TENANCY_RUNNING)
        task_stop(tenancy->entry.task);
    else if (tenancy->stage == TENANCY_ARRIVING)
        tenancy_end(tenancy);
}

static void settle(UNUSED int fd, UNUSED short what, void *context)
{
    struct tenancy *tenancy = context;
    struct server *server = tenancy->server;
    if (!alerts_recall(&tenancy->alerts, server->api.is_draining ? ALERTS_PATIENCE_US : SETTLE_PATIENCE_US)) {
        loop_run_after(tenancy->timer, SETTLE_LOOK_MS);
        return;
    }
    struct buffer *complaints = &tenancy->outcome.undelivered;
    alerts_finish(&tenancy->alerts, complaints);
    server->undelivered_count += buffer_size(complaints) > 0;
    UNUSED bool is_told = fd_write_all(STDERR_FILENO, buffer_view(complaints));
    if (tenancy->first) {
        tenancy->first->holder_count--;
        tenancy->current->holder_count--;
    }
    LIST_REMOVE(tenancy, in_server);
    loop_run_soon(server->tenancy_gone);
    event_free(tenancy->timer);
    outcome_free(&tenancy->outcome);
    policy_free(&tenancy->narrowed);
    arena_free(&tenancy->arena);
    free(tenancy);
}

void tenancy_end(struct tenancy *tenancy)
{
    bool had_task = tenancy->entry.task, is_listed = tenancy->entry.id;
    tenancy->stage = TENANCY_SETTLING;
    task_end(&tenancy->entry.task);
    if (is_listed)
        api_remove(&tenancy->server->api, &tenancy->entry);
    if (is_listed && tenancy->outcome.has_failed)
        complain(tenancy, "failed", tenancy->outcome.error);
    /* A log that has no record is of no use, and a client could leave any number. */
    if (!is_listed && tenancy->outcome.audit)
        unlink(tenancy->outcome.audit);
    tenancy->on_ended(tenancy->context, had_task ? &tenancy->outcome : NULL);
    tenancy->timer = loop_timer_new(&tenancy->server->loop, settle, tenancy);
    settle(-1, 0, tenancy);
}
