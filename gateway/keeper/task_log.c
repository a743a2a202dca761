#include "gateway/keeper/task_log.h"

#include <inttypes.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/audit/digest.h"
#include "gateway/audit/writer.h"
#include "rules/counter.h"

bool task_log_check(const struct task_order *order, struct error *error)
{
    if (order->name && (!order->name[0] || !text_is_name(span_view_string(order->name))))
        return error_set(error, TEXT_NAME_FIX, "--name: that cannot name a task");
    for (size_t i = 0; i < order->labels.count; i++) {
        const char *label = order->labels.items[i];
        size_t key_bytes = strcspn(label, "=");
        if (key_bytes == 0 || !label[key_bytes])
            return error_set(error, "write --label KEY=VALUE", "--label: a label needs a key and a value");
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strncmp(order->labels.items[earlier], label, key_bytes + 1) == 0)
                return error_set(error, "give it once", "--label: %.*s is given twice", (int)key_bytes, label);
    }
    return true;
}

/* Sorts by time, and is unique. */
static const char *new_id(struct arena *arena)
{
    uint32_t number;
    random_fill(&number, sizeof number);
    char stamp[sizeof "20000101-000000"];
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    return arena_printf(arena, "%s-%08" PRIx32, stamp, number).ptr;
}

bool task_log_open(struct task_log *log, const struct task_order *order, struct outcome *outcome, struct error *error)
{
    struct view *view = order->view;
    const char *id = new_id(view->arena), *path = order->audit;
    outcome->task = order->name ? order->name : id;
    if (!path) {
        const char *folder = order->audit_folder ? order->audit_folder : view->caller->state_folder;
        if (!route_make_folders(folder))
            return error_set_errno(error, "set XDG_STATE_HOME to a folder that you can write to, or pass --audit FILE",
                                   "cannot make %s for the audit log", folder);
        path = order->name ? arena_printf(view->arena, "%s/%s.%s.jsonl", folder, order->name, id).ptr
                           : arena_printf(view->arena, "%s/%s.jsonl", folder, id).ptr;
    }
    struct route route = view_trace(view, path);
    if (!view_check_links(view, &route, error))
        return error_wrap(error, "--audit");
    if (!audit_log_open(caller_expand(view->caller, path, view->arena), &log->file, error))
        return false;
    view_cover(view, route.end);
    outcome->audit = route.end;
    return true;
}

static void emit_rules(struct buffer *out, const char *key, const struct rule_list *rules)
{
    emit_list(out, key);
    for (size_t i = 0; i < rules->count; i++)
        emit_string(out, NULL, rules->items[i].text);
    emit_list_end(out);
}

static void emit_budget(struct buffer *out, const char *key, const struct budget *budget)
{
    emit_object(out, key);
    for (enum budget_kind kind = 0; kind < BUDGET_KINDS; kind++)
        if (budget->most[kind])
            emit_number(out, budget_kind_name(kind), budget->most[kind]);
    emit_object_end(out);
}

static void emit_shared(struct buffer *out, const struct policy_credential *credential)
{
    const struct shared_limits *shared = &credential->shared;
    if (!counter_is_needed(&shared->rate, &shared->budget))
        return;
    CLEANUP(buffer_free) struct buffer rate = {0};
    buffer_printf(&rate, "%ju/%s", (uintmax_t)shared->rate.count, units_period_name(&shared->rate));
    emit_object(out, "shared");
    emit_string(out, "name", credential->shared_name);
    emit_string(out, "rate", shared->rate.count ? buffer_view_string(&rate) : NULL);
    emit_budget(out, "budget", &shared->budget);
    emit_string(out, "per", budget_period_name(shared->period));
    emit_object_end(out);
}

static void emit_policy(struct buffer *out, const struct task_order *order)
{
    char hash[CHAIN_HASH_BYTES];
    audit_digest(order->input->text, hash);
    CLEANUP(buffer_free) struct buffer digits = {0};
    hex_encode(&digits, (struct span){hash, sizeof hash});

    const struct policy *policy = order->policy;
    emit_object(out, "policy");
    emit_string(out, "name", order->input->path);
    emit_span(out, "hash", buffer_view(&digits));
    emit_string(out, "mode", policy->is_observing ? "observe" : "enforce");
    emit_rules(out, "allow", &policy->allow);
    emit_rules(out, "deny", &policy->deny);
    if (policy->ask.count)
        emit_rules(out, "ask", &policy->ask);
    emit_list(out, "credentials");
    for (size_t i = 0; i < policy->credential_count; i++) {
        emit_object(out, NULL);
        emit_string(out, "name", policy->credentials[i].name);
        emit_rules(out, "scope", &policy->credentials[i].scope);
        emit_budget(out, "budget", &policy->credentials[i].budget);
        emit_shared(out, &policy->credentials[i]);
        emit_object_end(out);
    }
    emit_list_end(out);
    emit_object_end(out);
}

static void emit_start(struct buffer *out, const struct front *front)
{
    const struct task_order *order = front->order;
    struct utsname machine = {0};
    uname(&machine);
    emit_strings(out, "argv", order->argv.items, order->argv.count);
    emit_string(out, "door", front->kind->name);
    emit_string(out, "user", order->view->caller->user);
    emit_string(out, "machine", machine.nodename);
    emit_number(out, "keeper_pid", getpid());
    task_order_emit_labels(order, out);
    emit_policy(out, order);
    front->kind->describe(front, out);
    proxy_emit_hearsay(out, front->is_hearsay);
}

static void tell(const struct record_listener *listener, struct span record)
{
    if (listener->hear)
        listener->hear(listener->context, record);
}

/* `pending` is what `audit_begin` gave. */
static bool flush_and_tell(const struct task_log *log, struct audit_writer *writer, const struct buffer *pending,
                           struct error *error)
{
    CLEANUP(buffer_free) struct buffer lines = {0};
    buffer_append(&lines, buffer_view(pending));
    if (!audit_flush(writer, error))
        return false;
    for (struct span rest = buffer_view(&lines), line; span_next(&rest, '\n', &line);)
        tell(&log->listener, line);
    return true;
}

bool task_log_start(struct task_log *log, const struct front *front, struct error *error)
{
    const struct outcome *outcome = front->outcome;
    log->is_hearsay = front->is_hearsay;
    CLEANUP(audit_writer_free)
    struct audit_writer *writer = audit_writer_new(log->file.append_fd, outcome->task, &(struct chain){0});
    struct buffer *pending = audit_begin(writer, "task.start");
    emit_start(pending, front);
    audit_end(writer);
    log->is_open = audit_log_mend(&log->file, error) && flush_and_tell(log, writer, pending, error);
    if (!log->is_open)
        return error_wrap(error, "%s", outcome->audit);
    log->source =
        (struct feed_source){outcome->audit, lseek(log->file.read_fd, 0, SEEK_CUR), *audit_writer_chain(writer)};
    log->follower = audit_follower_new(log->file.read_fd, outcome->task, audit_writer_chain(writer));
    return true;
}

bool task_log_follow(struct audit_follower *follower, const struct record_listener *listener, struct outcome *outcome)
{
    enum { STEP_BYTES = 64 << 10 };
    struct span record;
    for (size_t bytes = 0; bytes < STEP_BYTES; bytes += record.len) {
        if (!audit_follower_next(follower, &record))
            return true;
        struct span event = follower->event;
        if (span_equal(event, SPAN("exec")))
            wants_read_record(&outcome->wants, record);
        else if (span_equal(event, SPAN("file")))
            findings_count_record(&outcome->findings);
        else if (!span_equal(event, SPAN("response")))
            denials_count(&outcome->denials, record);
        tell(listener, record);
    }
    return false;
}

bool task_log_end(struct task_log *log, struct outcome *outcome, struct error *error)
{
    CLEANUP(audit_log_close) struct audit_log file = log->file;
    if (!log->is_open)
        return true;
    /* First, since a record that lacked only its newline becomes part of the chain. */
    bool is_mended = audit_log_mend(&file, error);
    while (!task_log_follow(&log->follower, &log->listener, outcome))
        continue;
    CLEANUP(audit_writer_free)
    struct audit_writer *writer = audit_writer_new(file.append_fd, outcome->task, &log->follower.chain);
    for (size_t i = outcome->findings.recorded_count; i < outcome->findings.file_count; i++) {
        struct buffer *record = audit_begin(writer, "file");
        proxy_file_emit(record, &outcome->findings.files[i]);
        proxy_emit_hearsay(record, log->is_hearsay);
        audit_end(writer);
    }
    struct buffer *pending = audit_begin(writer, "task.end");
    outcome_emit(outcome, pending);
    proxy_emit_hearsay(pending, log->is_hearsay);
    audit_end(writer);
    bool is_written = is_mended && flush_and_tell(log, writer, pending, error);
    audit_follower_free(&log->follower);
    return is_written || error_wrap(error, "%s", outcome->audit);
}
