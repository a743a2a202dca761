#include "gateway/cli/report/tables.h"

#include <inttypes.h>

#include "base/text.h"
#include "gateway/audit/member.h"
#include "gateway/audit/wording.h"
#include "gateway/cli/report/rows.h"
#include "gateway/cli/report/summary.h"

struct column {
    const char *title, *style;
    void (*append)(struct buffer *out, const json_t *row, const struct column *column);
    const char *key, *other_key;
};

void html_append(struct buffer *out, const char *before, const char *text, const char *after)
{
    buffer_append_string(out, before);
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            buffer_printf(out, "&#%d;", *text);
        else
            buffer_append_byte(out, *text);
    }
    buffer_append_string(out, after);
}

static void append_note(struct buffer *out, const char *label, const char *text)
{
    if (text[0])
        html_append(out, label, text, "</small>");
}

static void append_code(struct buffer *out, const json_t *row, const struct column *column)
{
    html_append(out, "<code>", member_text(row, column->key), "</code>");
    append_note(out, "<small>", column->other_key ? member_text(row, column->other_key) : "");
}

static void append_time(struct buffer *out, const json_t *row, const struct column *column)
{
    CLEANUP(buffer_free) struct buffer clock = {0};
    const char *time = member_text(row, column->key);
    text_append_printable(&clock,
                          span_first(span_skip(span_view_string(time), strlen("2027-01-02T")), strlen("09:00:00.000")));
    html_append(out, "<code class=faint title=\"", time, ", task ");
    html_append(out, "", member_text(row, "task"), "\">");
    html_append(out, "", buffer_view_string(&clock), "</code>");
}

/* With `other_key`, against that budget. */
static void append_amount(struct buffer *out, const json_t *row, const struct column *column,
                          void (*append)(struct buffer *, uint64_t))
{
    uint64_t amount = row_number(row, column->key), most = column->other_key ? row_number(row, column->other_key) : 0;
    bool is_bad = strcmp(column->key, "denied") == 0, is_odd = strcmp(column->key, "observed") == 0;
    buffer_printf(out, "<span class='%s'>", !amount ? "faint" : is_bad ? "bad" : is_odd ? "warn" : "");
    append(out, amount);
    buffer_append_string(out, "</span>");
    if (!most)
        return;
    buffer_append_string(out, " <span class=faint>of ");
    append(out, most);
    buffer_printf(out, "</span><meter low=.75 high=.95 optimum=0 value=%.3f></meter>", (double)amount / (double)most);
}

static void append_count(struct buffer *out, const json_t *row, const struct column *column)
{
    append_amount(out, row, column, buffer_append_decimal);
}

static void append_size(struct buffer *out, const json_t *row, const struct column *column)
{
    append_amount(out, row, column, wording_append_size);
}

static void append_reason(struct buffer *out, const json_t *row, const struct column *column)
{
    static const char *const tones[] = {
        [RANK_QUIET] = "faint", [RANK_LOOKUP] = "warn", [RANK_DENIAL] = "warn", [RANK_GRAVE] = "bad"};
    buffer_printf(out, "<span class='tag %s'>", tones[row_number(row, "rank") % COUNT(tones)]);
    html_append(out, "", member_text(row, column->key), "</span>");
}

static void append_attempt(struct buffer *out, const json_t *row, const struct column *column)
{
    buffer_append_string(out, member_is(row, "event", "dns") ? "lookup of " : "");
    append_code(out, row, column);
    append_note(out, "<small>", member_text(row, "action"));
    append_note(out, "<small>credential: ", member_text(row, "credential"));
    append_note(out, "<small>program: ", member_text(row, "program"));
    if (member_text(row, "suggest")[0])
        html_append(out, "<small>the rule that would allow it: <code>", member_text(row, "suggest"), "</code></small>");
}

static void append_event(struct buffer *out, const json_t *row, const struct column *column)
{
    const char *verdict = member_text(row, "verdict");
    html_append(out, "<span class=\"", verdict, "\">");
    html_append(out, "", verdict, "</span> ");
    html_append(out, "", member_text(row, column->key), "");
}

static void append_table(struct buffer *out, const json_t *rows, const struct column *columns, size_t count)
{
    buffer_append_string(out, "<table><tr>");
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "<th class='%s'>%s", columns[i].style, columns[i].title);
    for (size_t place = 0; place < json_array_size(rows); place++) {
        const json_t *row = json_array_get(rows, place);
        if (row_number(row, "skipped"))
            buffer_printf(out, "\n<tr><td colspan=%zu class=warn>⋯ %" PRIu64 " left out", count,
                          row_number(row, "skipped"));
        buffer_append_string(out, "\n<tr>");
        for (size_t i = 0; i < count; i++) {
            buffer_printf(out, "<td class='%s'>", columns[i].style);
            columns[i].append(out, row, &columns[i]);
        }
    }
    buffer_append_string(out, "</table>");
}

void tables_append_denials(struct buffer *out, const json_t *rows)
{
    static const struct column columns[] = {
        {"Reason", "word", append_reason, "reason", NULL},
        {"Attempt", "", append_attempt, "attempt", "detail"},
        {"Times", "number", append_count, "count", NULL},
        {"First (UTC)", "number", append_time, "time", NULL},
    };
    append_table(out, rows, columns, COUNT(columns));
}

void tables_append_credentials(struct buffer *out, const json_t *rows)
{
    static const struct column columns[] = {
        {"Credential", "", append_code, "credential", "task"},
        {"Requests", "number", append_count, "requests", "max_requests"},
        {"Sent", "number", append_size, "sent", "max_sent"},
        {"Received", "number", append_size, "received", "max_received"},
        {"Tokens", "number", append_count, "tokens", "max_tokens"},
        {"Denied", "number", append_count, "denied", NULL},
    };
    append_table(out, rows, columns, COUNT(columns));
    buffer_append_string(out, "<small>Sent counts bodies. An upload budget also pays for paths and headers.</small>");
}

void tables_append_hosts(struct buffer *out, const json_t *rows)
{
    static const struct column columns[] = {
        {"Host", "", append_code, "host", NULL},
        {"Requests", "number", append_count, "requests", NULL},
        {"With no rule", "number", append_count, "observed", NULL},
        {"Connections", "number", append_count, "connections", NULL},
        {"Sent", "number", append_size, "sent", NULL},
        {"Received", "number", append_size, "received", NULL},
        {"Denied", "number", append_count, "denied", NULL},
    };
    append_table(out, rows, columns, COUNT(columns));
}

void tables_append_timeline(struct buffer *out, const json_t *rows)
{
    static const struct column columns[] = {
        {"UTC", "clock", append_time, "time", NULL},
        {"Event", "word", append_event, "event", NULL},
        {"What", "", append_code, "subject", "details"},
    };
    append_table(out, rows, columns, COUNT(columns));
}
