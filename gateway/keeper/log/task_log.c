#include "gateway/keeper/log/task_log.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "base/random.h"
#include "base/text.h"
#include "gateway/audit/writer.h"
#include "gateway/keeper/log/start_record.h"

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

static const char *other_place(const struct task_order *order)
{
    if (order->audit)
        return "name a regular file that you can read and write with --audit";
    return order->audit_folder ? "set `audit:` in the gateway's config to a folder that the gateway can write to"
                               : "set XDG_STATE_HOME to a folder that you can write to, or pass --audit FILE";
}

bool task_log_open(struct task_log *log, const struct task_order *order, struct outcome *outcome, struct error *error)
{
    struct view *view = order->view;
    const char *id = new_id(view->arena), *path = order->audit;
    outcome->task = order->name ? order->name : id;
    if (!path) {
        const char *folder = order->audit_folder ? order->audit_folder : view->caller->state_folder;
        if (!route_make_folders(folder))
            return error_set_errno(error, other_place(order), "cannot make %s for the audit log", folder);
        path = order->name ? arena_printf(view->arena, "%s/%s.%s.jsonl", folder, order->name, id).ptr
                           : arena_printf(view->arena, "%s/%s.jsonl", folder, id).ptr;
    }
    struct route route = view_trace(view, path);
    if (!(order->audit ? view_check_destination : view_check_links)(view, &route, error))
        return error_wrap(error, order->audit ? "--audit" : "the audit log");
    if (!audit_log_open(caller_expand(view->caller, path, view->arena), &log->file, error))
        return error_set_fix(error, "%s", other_place(order));
    view_cover(view, route.end);
    outcome->audit = route.end;
    return true;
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
    start_record_emit(pending, front);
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

bool task_log_end(struct task_log *log, struct span notes, struct outcome *outcome, struct error *error)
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
    for (struct span action; span_next(&notes, '\n', &action);) {
        emit_span(audit_begin(writer, "policy"), "action", action);
        audit_end(writer);
    }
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
