#include "gateway/cli/report/summary.h"

#include <inttypes.h>

#include "gateway/audit/openings.h"
#include "gateway/audit/verifier.h"
#include "gateway/audit/wording.h"
#include "gateway/cli/report/activity.h"
#include "gateway/cli/report/rows.h"
#include "gateway/keeper/alerts/alert.h"

/* Each kind of denial and of entry has room of its own, so that a flood of one cannot push another off the page. */
enum { MAX_TASKS = 50, MAX_REASONS = 32, MAX_PER_REASON = 200, MAX_ROWS = 1000, MAX_PER_TONE = 500 };

struct summary {
    struct verifier verifier;
    struct openings openings;
    struct activity activity;
    json_t *totals, *unlisted;
    json_t *tasks, *by_reason, *hosts, *credentials, *by_pid; /* indexes of rows */
    json_t *processes, *timeline;
    size_t process_count, landmark_count, entry_counts[TONE_COUNT];
    uint64_t skipped_count; /* since the timeline's last entry */
    size_t task_index;      /* of the record at hand */
    struct buffer scratch;
};

static struct span words(struct summary *summary, void (*append)(struct buffer *, struct record *),
                         struct record *record)
{
    buffer_clear(&summary->scratch);
    append(&summary->scratch, record);
    return buffer_view(&summary->scratch);
}

static struct span key_in_task(struct summary *summary, struct span name)
{
    buffer_clear(&summary->scratch);
    buffer_append_big_endian(&summary->scratch, summary->task_index, sizeof summary->task_index);
    buffer_append(&summary->scratch, name);
    return buffer_view(&summary->scratch);
}

static json_t *find_task(struct summary *summary)
{
    return rows_find(summary->tasks, key_in_task(summary, SPAN("")), MAX_TASKS);
}

static json_t *find_credential(struct summary *summary, struct record *record, struct span name)
{
    json_t *row = rows_find(summary->credentials, key_in_task(summary, name), MAX_ROWS);
    if (row && !json_object_size(row)) {
        json_object_set_new(row, "credential", row_string(name));
        row_copy(row, record, (const char *[]){"task", NULL});
    }
    return row;
}

static void note_budgets(struct summary *summary, struct record *start, struct span list)
{
    CLEANUP(record_free) struct record credential = {0}, budget = {0};
    for (struct span item; record_next_item(&list, &item);) {
        record_open(&credential, item);
        record_open(&budget, record_value(&credential, "budget"));
        json_t *row = find_credential(summary, start, record_text(&credential, "name"));
        row_add(row, "max_requests", record_number(&budget, "requests"));
        row_add(row, "max_sent", record_number(&budget, "upload"));
        row_add(row, "max_received", record_number(&budget, "download"));
        row_add(row, "max_tokens", record_number(&budget, "tokens"));
    }
}

static void note_start(struct summary *summary, struct record *record)
{
    CLEANUP(record_free) struct record part = {0};
    json_t *row = find_task(summary);
    row_copy(row, record, (const char *[]){"task", "time", "user", "machine", "cwd", NULL});
    json_object_set_new(row, "command", row_string(words(summary, wording_append_subject, record)));
    record_open(&part, record_value(record, "labels"));
    if (part.field_count)
        row_copy(row, record, (const char *[]){"labels", NULL});
    record_open(&part, record_value(record, "policy"));
    json_object_set_new(row, "policy", row_string(record_text(&part, "name")));
    row_copy(row, &part, (const char *[]){"mode", NULL});
    note_budgets(summary, record, record_value(&part, "credentials"));
}

static void note_end(struct summary *summary, struct record *record)
{
    CLEANUP(record_free) struct record usage = {0};
    json_t *row = find_task(summary);
    row_copy(row, record, (const char *[]){"task", "ended_by", "limit", "error", NULL});
    if (record_text(record, "exit").len)
        row_add(row, "exit", record_number(record, "exit"));
    record_open(&usage, record_value(record, "usage"));
    row_add(row, "ms", record_number(&usage, "ms"));
}

/* A program is listed under the last one of its own pid, which it replaces, or else under that of its parent. */
static void note_exec(struct summary *summary, struct record *record)
{
    row_add(summary->totals, "programs", 1);
    if (summary->process_count++ >= MAX_ROWS) {
        row_add(summary->unlisted, "processes", 1);
        return;
    }
    json_t *row =
        json_pack("{s:o, s:[]}", "command", row_string(words(summary, wording_append_subject, record)), "children");
    row_copy(row, record, (const char *[]){"cwd", NULL});
    row_add(row, "pid", record_number(record, "pid"));
    json_t *own = rows_find(summary->by_pid, key_in_task(summary, record_value(record, "pid")), SIZE_MAX);
    json_t *parent = rows_find(summary->by_pid, key_in_task(summary, record_value(record, "ppid")), SIZE_MAX);
    json_t *siblings = json_object_get(
        row_number(own, "ppid") == record_number(record, "ppid") && json_object_size(own) ? own : parent, "children");
    json_array_append_new(siblings ? siblings : summary->processes, row);
    json_object_set(own, "children", json_object_get(row, "children"));
    json_object_set_new(own, "ppid", json_integer((json_int_t)record_number(record, "ppid")));
}

static enum rank rank_of_denial(const struct record *record)
{
    if (record_is(record, "quiet", "true"))
        return RANK_QUIET;
    return record_is(record, "event", "dns") ? RANK_LOOKUP : RANK_DENIAL;
}

static void note_denial(struct summary *summary, struct record *record, struct span reason)
{
    bool is_grave = alert_kind_severity(reason) == SEVERITY_HIGH;
    json_t *index = rows_find(summary->by_reason, reason, MAX_REASONS);
    struct span attempt = words(summary, wording_append_subject, record);
    json_t *row = index ? rows_find(index, attempt, MAX_PER_REASON) : NULL;
    if (row && !json_object_size(row)) {
        json_object_set_new(row, "attempt", row_string(attempt));
        json_object_set_new(row, "reason", row_string(reason));
        row_add(row, "rank", is_grave ? RANK_GRAVE : rank_of_denial(record));
        row_copy(
            row, record,
            (const char *[]){"time", "task", "event", "program", "credential", "detail", "action", "suggest", NULL});
    }
    row_add(row ? row : summary->unlisted, row ? "count" : "denials", record_count(record));
    row_add(summary->totals, "grave", is_grave ? record_count(record) : 0);
}

static void add_traffic(struct summary *summary, struct record *opening, const char *key, uint64_t amount)
{
    struct span host = record_text(opening, "host"), names = record_text(opening, "credential");
    json_t *row = rows_find(summary->hosts, host, strcmp(key, "denied") == 0 ? MAX_ROWS / 2 : MAX_ROWS);
    if (row && !json_object_size(row))
        json_object_set_new(row, "host", row_string(host));
    row_add(summary->totals, key, amount);
    row_add(row, key, amount);
    bool is_attempt = strcmp(key, "denied") == 0 || strcmp(key, "requests") == 0;
    if (!row && is_attempt)
        row_add(summary->unlisted, "hosts", amount);
    for (struct span name; span_next(&names, ',', &name);) {
        json_t *credential = find_credential(summary, opening, name);
        row_add(credential, key, amount);
        if (!credential && is_attempt)
            row_add(summary->unlisted, "credentials", amount);
    }
}

/* A connection that was opened repeats the bytes of its requests. Only one that was relayed has an address. */
static void note_closing(struct summary *summary, struct record *record, struct record *opening)
{
    if (!opening || (record_is(record, "event", "close") && !record_value(record, "address").len))
        return;
    static const char *const keys[] = {"sent", "received", "tokens"};
    for (size_t i = 0; i < COUNT(keys); i++)
        if (record_number(record, keys[i]))
            add_traffic(summary, opening, keys[i], record_number(record, keys[i]));
}

static void note_attempt(struct summary *summary, struct record *record)
{
    bool is_lookup = record_is(record, "event", "dns"), is_request = record_is(record, "event", "request");
    bool is_denied = record_is(record, "verdict", "deny");
    if (is_denied)
        note_denial(summary, record, record_text(record, "reason"));
    if (is_denied || !is_lookup)
        add_traffic(summary, record,
                    is_denied    ? "denied"
                    : is_request ? "requests"
                                 : "connections",
                    record_count(record));
    if (is_request && record_is(record, "observed", "true"))
        add_traffic(summary, record, "observed", 1);
}

static void note_entry(struct summary *summary, struct record *record, struct record *about)
{
    enum tone tone = wording_tone(record);
    if (tone == TONE_FAINT)
        return;
    bool is_landmark = span_starts_with(record_text(record, "event"), SPAN("task."));
    if ((is_landmark ? summary->landmark_count++ : summary->entry_counts[tone]++) >= MAX_PER_TONE) {
        summary->skipped_count++;
        row_add(summary->unlisted, "timeline", 1);
        return;
    }
    json_t *row =
        json_pack("{s:s, s:I}", "verdict", wording_verdict(record), "skipped", (json_int_t)summary->skipped_count);
    json_object_set_new(row, "subject", row_string(words(summary, wording_append_subject, about)));
    json_object_set_new(row, "details", row_string(words(summary, wording_append_details, record)));
    row_copy(row, record, (const char *[]){"time", "task", "event", NULL});
    json_array_append_new(summary->timeline, row);
    summary->skipped_count = 0;
}

static void note_record(struct summary *summary, struct record *record)
{
    struct record *opening = openings_follow(&summary->openings, record);
    struct span event = record_text(record, "event");
    if (record_value(record, "verdict").len)
        note_attempt(summary, record);
    else if (span_equal(event, SPAN("response")) || span_equal(event, SPAN("close")))
        note_closing(summary, record, opening);
    else if (span_equal(event, SPAN("exec")))
        note_exec(summary, record);
    else if (span_equal(event, SPAN("task.start")))
        note_start(summary, record);
    else if (span_equal(event, SPAN("task.end")))
        note_end(summary, record);
    else if (alert_kind_severity(event) == SEVERITY_HIGH)
        note_denial(summary, record, event);
    note_entry(summary, record, opening ? opening : record);
    bool is_denied = record_is(record, "verdict", "deny");
    activity_add(
        &summary->activity, record,
        (struct activity_slot){!is_denied && span_equal(event, SPAN("request")), is_denied ? record_count(record) : 0});
}

static json_t *describe_faults(const struct verifier *verifier)
{
    json_t *faults = json_array();
    for (size_t i = 0; i < verifier->fault_count; i++)
        json_array_append_new(
            faults, json_sprintf("Line %" PRIu64 " %s.", verifier->faults[i]->line, verifier->faults[i]->text));
    return faults;
}

static json_t *describe_tasks(struct summary *summary)
{
    for (summary->task_index = 0; summary->task_index < summary->verifier.task_count; summary->task_index++) {
        const struct verified_task *task = summary->verifier.tasks[summary->task_index];
        json_t *row = find_task(summary);
        json_object_set_new(row, "task", row_string(task->name));
        json_object_set_new(row, "last_hash", json_string(task->last_hash.digits));
        row_add(summary->unlisted, "tasks", !row);
    }
    return rows_sort(summary->tasks, "", "");
}

static json_t *describe_denials(const struct summary *summary)
{
    json_auto_t *all = json_object();
    for (void *at = json_object_iter(summary->by_reason); at; at = json_object_iter_next(summary->by_reason, at)) {
        json_t *index = json_object_iter_value(at);
        for (void *row = json_object_iter(index); row; row = json_object_iter_next(index, row)) {
            size_t place = json_object_size(all);
            json_object_setn_nocheck(all, (const char *)&place, sizeof place, json_object_iter_value(row));
        }
    }
    return rows_sort(all, "rank", "count");
}

json_t *summary_read(struct audit_reader *reader)
{
    json_auto_t *tasks = json_object(), *by_reason = json_object(), *hosts = json_object(),
                *credentials = json_object(), *by_pid = json_object();
    struct summary summary = {.totals = json_object(),
                              .unlisted = json_object(),
                              .tasks = tasks,
                              .by_reason = by_reason,
                              .hosts = hosts,
                              .credentials = credentials,
                              .by_pid = by_pid,
                              .processes = json_array(),
                              .timeline = json_array()};
    while (audit_reader_next_line(reader)) {
        const struct verified_task *task = verifier_add(&summary.verifier, reader);
        if (task) {
            summary.task_index = task->index;
            note_record(&summary, &reader->record);
        }
    }
    verifier_finish(&summary.verifier, reader);
    row_add(summary.totals, "records", summary.verifier.record_count);
    json_t *answer = json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "log", row_string(span_view_string(reader->path)),
        "faults", describe_faults(&summary.verifier), "totals", summary.totals, "denials", describe_denials(&summary),
        "tasks", describe_tasks(&summary), "credentials", rows_sort(credentials, "requests", "denied"), "hosts",
        rows_sort(hosts, "requests", "received"), "processes", summary.processes, "activity",
        activity_describe(&summary.activity), "timeline", summary.timeline, "unlisted", summary.unlisted);
    verifier_free(&summary.verifier);
    openings_free(&summary.openings);
    buffer_free(&summary.scratch);
    return answer;
}
