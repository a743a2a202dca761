#include "gateway/cli/against.h"

#include "gateway/audit/wording.h"
#include "gateway/cli/commands/audit.h"
#include "gateway/cli/outline.h"
#include "gateway/cli/report/rows.h"
#include "gateway/cli/tried.h"

enum { MAX_CHANGES = 1000 };

enum change { NOW_DENIED, NOW_HELD, NOW_ALLOWED, CHANGES };

/* The rows are indexed by what would become of them, so that no kind of change can crowd another out. */
static void compare_record(const struct policy *policy, struct record *record, json_t *totals,
                           json_t *changes[static CHANGES])
{
    struct tried tried;
    if (!tried_read(record, &tried) || tried.fate == FATE_REFUSED)
        return;
    struct verdict verdict = tried_judge(policy, &tried.question.request);
    bool has_passed = tried.fate == FATE_ALLOWED || tried.fate == FATE_OBSERVED, would_pass = !verdict.reason;
    bool is_same = has_passed == would_pass && verdict.reason != REASON_NOT_APPROVED;
    /* An approved request is on record as allowed by the rule that held it. */
    is_same |= verdict.reason == REASON_NOT_APPROVED && has_passed &&
               span_equal(record_text(record, "rule"), span_view_string(verdict.rule));
    row_add(totals, is_same ? "unchanged" : "changed", record_count(record));
    if (is_same)
        return;
    CLEANUP(buffer_free) struct buffer subject = {0};
    wording_append_subject(&subject, record);
    enum change change = would_pass ? NOW_ALLOWED : verdict.reason == REASON_NOT_APPROVED ? NOW_HELD : NOW_DENIED;
    json_t *row = rows_find(changes[change], buffer_view(&subject), MAX_CHANGES);
    if (row && !json_object_size(row)) {
        json_object_set_new(row, "request", row_string(buffer_view(&subject)));
        json_object_set_new(row, "reason", outline_string(change == NOW_DENIED ? reason_name(verdict.reason) : NULL));
        json_object_set_new(row, "rule", outline_string(verdict.rule));
    }
    row_add(row ? row : totals, row ? "count" : "unlisted", record_count(record));
}

bool against_compare(const struct policy *policy, const struct string_list *logs, json_t *answer, struct error *error)
{
    json_auto_t *denied = json_object(), *held = json_object(), *allowed = json_object();
    json_t *totals = json_pack("{s:i, s:i}", "unchanged", 0, "changed", 0);
    json_object_set_new(answer, "against", totals);
    CLEANUP(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < logs->count; i++) {
        CLEANUP(audit_reader_close) struct audit_reader reader = AUDIT_READER_INIT;
        if (!audit_open(logs->items[i], &arena, &reader, error))
            return false;
        while (audit_reader_next_record(&reader))
            compare_record(policy, &reader.record, totals, (json_t *[]){denied, held, allowed});
        if (!audit_reader_check_records(&reader, error))
            return false;
    }
    json_object_set_new(totals, "now-denied", rows_sort(denied, "count", ""));
    json_object_set_new(totals, "now-held", rows_sort(held, "count", ""));
    json_object_set_new(totals, "now-allowed", rows_sort(allowed, "count", ""));
    return true;
}
