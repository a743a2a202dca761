#include "gateway/cli/report/page.h"

#include <inttypes.h>

#include "gateway/audit/member.h"
#include "gateway/audit/wording.h"
#include "gateway/cli/report/activity.h"
#include "gateway/cli/report/rows.h"
#include "gateway/cli/report/tables.h"

/* gateway/gateway.mk makes this from page.css. */
extern const char page_style[];

enum { MAX_TREE_DEPTH = 24, CHART_HEIGHT = 100 };

static void append_head(struct buffer *out, const json_t *summary)
{
    const json_t *tasks = json_object_get(summary, "tasks");
    const char *name = json_array_size(tasks) == 1 ? member_text(json_array_get(tasks, 0), "task") : "Audit log";
    buffer_printf(
        out,
        "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
        "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        "<meta name=viewport content=\"width=device-width\">\n<style>\n%s</style>\n",
        page_style);
    html_append(out, "<title>", name, " · lychgate</title>\n");
    html_append(out, "<header><p class=faint>lychgate audit report</p><h1>", name, "</h1>\n");
    html_append(out, "<p class=faint><code>", member_text(summary, "log"), "</code></p></header>\n");
}

static void append_verdicts(struct buffer *out, const json_t *summary)
{
    const json_t *faults = json_object_get(summary, "faults"), *totals = json_object_get(summary, "totals");
    uint64_t grave = row_number(totals, "grave");
    if (json_array_size(faults)) {
        buffer_append_string(out, "<div class='verdict bad'>The record is broken, so this page may be wrong.");
        for (size_t i = 0; i < json_array_size(faults); i++)
            html_append(out, "<small>", json_string_value(json_array_get(faults, i)), "</small>");
        buffer_append_string(out, "</div>\n");
    } else {
        buffer_printf(out, "<div class='verdict good'>The hash chain is intact over all %" PRIu64 " records.</div>\n",
                      row_number(totals, "records"));
    }
    if (grave)
        buffer_printf(out,
                      "<div class='verdict bad'>%" PRIu64 " event%s of high severity: the task may have been "
                      "turned against you.</div>\n",
                      grave, grave == 1 ? " is" : "s are");
}

static void append_tiles(struct buffer *out, const json_t *totals)
{
    static const struct tile {
        const char *key, *label, *tone;
        bool is_size;
    } tiles[] = {
        {"denied", "denied", "bad", false},          {"observed", "let through with no rule", "warn", false},
        {"requests", "requests allowed", "", false}, {"sent", "bytes sent", "", true},
        {"received", "bytes received", "", true},    {"programs", "programs started", "", false},
    };
    buffer_append_string(out, "<div class=tiles>");
    for (const struct tile *tile = tiles; tile < tiles + COUNT(tiles); tile++) {
        uint64_t amount = row_number(totals, tile->key);
        buffer_printf(out, "<div class=tile><b class='%s'>", amount ? tile->tone : "faint");
        (tile->is_size ? wording_append_size : buffer_append_decimal)(out, amount);
        buffer_printf(out, "</b><small>%s</small></div>", tile->label);
    }
    buffer_append_string(out, "</div>\n");
}

static void append_tasks(struct buffer *out, const json_t *tasks)
{
    static const struct string_fact {
        const char *key, *label;
    } facts[] = {
        {"task", "Task"},       {"command", "Command"},     {"cwd", "Folder"},       {"user", "User"},
        {"machine", "Machine"}, {"labels", "Labels"},       {"policy", "Policy"},    {"mode", "Mode"},
        {"time", "Started"},    {"ended_by", "Ended by"},   {"exit", "Exit status"}, {"limit", "Limit hit"},
        {"error", "Error"},     {"last_hash", "Last hash"},
    };
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        buffer_append_string(out, "<dl>");
        for (const struct string_fact *fact = facts; fact < facts + COUNT(facts); fact++) {
            if (json_is_integer(json_object_get(task, fact->key)))
                buffer_printf(out, "<dt>%s<dd><code>%ju</code>", fact->label, (uintmax_t)row_number(task, fact->key));
            if (!member_text(task, fact->key)[0])
                continue;
            buffer_printf(out, "<dt>%s", fact->label);
            html_append(out, "<dd><code>", member_text(task, fact->key), "</code>");
            if (strcmp(fact->key, "ended_by") == 0)
                buffer_printf(out, " <span class=faint>after %.1f s</span>", (double)row_number(task, "ms") / 1000);
        }
        buffer_append_string(out, "</dl>\n");
    }
}

static void append_branches(struct buffer *out, const json_t *processes, size_t depth)
{
    bool is_indented = depth < MAX_TREE_DEPTH && json_array_size(processes);
    buffer_append_string(out, is_indented ? "<ul>" : "");
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        buffer_printf(out, "<li><code class=faint>%ju</code> ", (uintmax_t)row_number(process, "pid"));
        html_append(out, "<code title=\"in ", member_text(process, "cwd"), "\">");
        html_append(out, "", member_text(process, "command"), "</code>\n");
        append_branches(out, json_object_get(process, "children"), depth + 1);
    }
    buffer_append_string(out, is_indented ? "</ul>" : "");
}

static void append_tree(struct buffer *out, const json_t *processes)
{
    append_branches(out, processes, 0);
}

static double slot_amount(const json_t *slots, size_t index, bool is_denied)
{
    return json_number_value(json_array_get(json_array_get(slots, index), is_denied));
}

static void append_chart(struct buffer *out, const json_t *activity)
{
    const json_t *slots = json_object_get(activity, "slots");
    size_t count = json_array_size(slots);
    double most = 1;
    for (size_t i = 0; i < count; i++) {
        double sum = slot_amount(slots, i, false) + slot_amount(slots, i, true);
        most = sum > most ? sum : most;
    }
    buffer_printf(out, "<svg role=img aria-label='Attempts over time' viewBox='0 0 %zu %d' preserveAspectRatio=none>",
                  count > ACTIVITY_SLOTS / 2 ? count : ACTIVITY_SLOTS / 2, CHART_HEIGHT);
    for (size_t i = 0; i < count; i++) {
        double top = CHART_HEIGHT;
        for (int is_denied = true; is_denied >= 0; is_denied--) {
            /* One denial among thousands of requests still shows. */
            double amount = slot_amount(slots, i, is_denied), height = 3 + amount / most * (CHART_HEIGHT - 6);
            if (amount <= 0)
                continue;
            top -= height;
            buffer_printf(out, "<rect class='%s' x=%zu y=%.1f width=.85 height=%.1f><title>%.0f %s</title></rect>",
                          is_denied ? "deny" : "", i, top, height, amount, is_denied ? "denied" : "allowed");
        }
    }
    double slot_s = (double)row_number(activity, "slot_ms") / 1000;
    buffer_printf(out,
                  "</svg><p><small>Allowed requests in blue and denials in red, over %.1f s. A bar is %g s wide, "
                  "and the tallest stands for %.0f.</small></p>\n",
                  slot_s * (double)count, slot_s, most);
}

static const struct section {
    const char *key, *title;
    void (*append)(struct buffer *out, const json_t *rows);
    const char *if_empty, *unlisted;
} sections[] = {
    {"denials", "Denials and findings", tables_append_denials, "Nothing was denied.", "more denials"},
    {"tasks", "Tasks", append_tasks, "The log holds no task.", "more tasks"},
    {"credentials", "Credentials", tables_append_credentials, "The policy had none.",
     "attempts with other credentials"},
    {"hosts", "Hosts", tables_append_hosts, "No host was asked for.", "attempts on other hosts"},
    {"processes", "Processes", append_tree, "No program was recorded.", "more programs"},
    {"timeline", "Timeline", tables_append_timeline, "Nothing happened.", "more records"},
};

static void append_section(struct buffer *out, const struct section *section, const json_t *summary)
{
    const json_t *rows = json_object_get(summary, section->key);
    buffer_printf(out, "<section id=%s><h2>%s</h2>\n", section->key, section->title);
    if (section->append == tables_append_timeline)
        append_chart(out, json_object_get(summary, "activity"));
    if (json_array_size(rows))
        section->append(out, rows);
    else
        buffer_printf(out, "<p class=faint>%s</p>", section->if_empty);
    uint64_t unlisted = row_number(json_object_get(summary, "unlisted"), section->key);
    if (unlisted)
        buffer_printf(out, "<p class=warn>%" PRIu64 " %s are left out; <code>lychgate audit show</code> lists all.</p>",
                      unlisted, section->unlisted);
    buffer_append_string(out, "</section>\n");
}

void page_append(struct buffer *out, const json_t *summary)
{
    append_head(out, summary);
    buffer_append_string(out, "<nav>");
    for (size_t i = 0; i < COUNT(sections); i++)
        buffer_printf(out, "<a href=#%s>%s</a>", sections[i].key, sections[i].title);
    buffer_append_string(out, "</nav>\n");
    append_verdicts(out, summary);
    append_tiles(out, json_object_get(summary, "totals"));
    for (size_t i = 0; i < COUNT(sections); i++)
        append_section(out, &sections[i], summary);
    buffer_append_string(out, "</html>\n");
}
