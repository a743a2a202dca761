/* `lychgate audit report`: prints a log's summary as a web page. */

#include "gateway/cli/commands/audit.h"
#include "gateway/cli/outline.h"
#include "gateway/cli/report/page.h"
#include "gateway/cli/report/summary.h"

static bool report(struct options *options, UNUSED int *status, struct error *error)
{
    CLEANUP(audit_reader_close) struct audit_reader reader = AUDIT_READER_INIT;
    if (!audit_open_operand(options, &reader, error))
        return false;
    json_auto_t *summary = summary_read(&reader);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (options->wants_json)
        outline_append(&text, json_incref(summary), true);
    else
        page_append(&text, summary);
    return audit_reader_check_records(&reader, error) && command_print(&text, error);
}

const struct command audit_report_command = {
    .name = "report",
    .usage = "[FLAGS] [LOG|TASK] >FILE.html",
    .summary = "Print one HTML page: denials, credentials, hosts, processes and a timeline.",
    .groups = OPTIONS_JSON,
    .max_operands = 1,
    .run = report,
};
