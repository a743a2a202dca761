#include "gateway/cli/against.h"

#include "gateway/audit/wording.h"
#include "gateway/cli/audit.h"
#include "gateway/cli/outline.h"
#include "gateway/cli/report/rows.h"
#include "gateway/cli/tried.h"

enum { MAX_CHANGES = 1000 };

/* The rows are in two indexes, so that neither kind of change can crowd the other out. */
static void compare_record(const struct policy *policy, struct record *record, json_t *totals,
                           json_t *changes[static 2])
{
    struct tried tried;
    if (!tried_read(record, &tried) || tried.fate == FATE_REFUSED)
        return;
    struct verdict verdict = tried_judge(policy, &tried.question.request);
    bool has_passed = tried.fate == FATE_ALLOWED || tried.fate == FATE_OBSERVED, would_pass = !verdict.reason;
    row_add(totals, has_passed == would_pass ? "unchanged" : "changed", record_count(record));
    if (has_passed == would_pass)
        return;
    CLEANUP(buffer_free) struct buffer subject = {0};
    wording_append_subject(&subject, record);
    json_t *row = rows_find(changes[would_pass], buffer_view(&subject), MAX_CHANGES);
    if (row && !json_object_size(row)) {
        json_object_set_new(row, "request", row_string(buffer_view(&subject)));
        json_object_set_new(row, "reason", outline_string(would_pass ? NULL : reason_name(verdict.reason)));
        json_object_set_new(row, "rule", outline_string(verdict.rule));
    }
    row_add(row ? row : totals, row ? "count" : "unlisted", record_count(record));
}

bool against_compare(const struct policy *policy, const struct string_list *logs, json_t *answer, struct error *error)
{
    json_auto_t *denied = json_object(), *allowed = json_object();
    json_t *totals = json_pack("{s:i, s:i}", "unchanged", 0, "changed", 0);
    json_object_set_new(answer, "against", totals);
    CLEANUP(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < logs->count; i++) {
        CLEANUP(audit_reader_close) struct audit_reader reader = AUDIT_READER_INIT;
        if (!audit_open(logs->items[i], &arena, &reader, error))
            return false;
        while (audit_reader_next_record(&reader))
            compare_record(policy, &reader.record, totals, (json_t *[]){denied, allowed});
        if (!audit_reader_check_records(&reader, error))
            return false;
    }
    json_object_set_new(totals, "now-denied", rows_sort(denied, "count", ""));
    json_object_set_new(totals, "now-allowed", rows_sort(allowed, "count", ""));
    return true;
}
