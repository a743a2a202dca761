#include "gateway/keeper/control/metrics.h"

#include <inttypes.h>

#include "base/reason.h"
#include "gateway/audit/writer.h"

enum family {
    TASKS,
    STARTS,
    ENDS,
    REQUESTS,
    CONNECTIONS,
    DENIALS,
    FAILURES,
    SCRUBS,
    SENT,
    RECEIVED,
    TOKENS,
    FAMILY_COUNT,
};

struct counters {
    const char *policy;
    struct span owner;      /* empty for all clients together */
    struct counters *whole; /* those, for one client's */
    uint64_t values[FAMILY_COUNT][REASON_COUNT];
};

static const char *ending_at(size_t index)
{
    static const char *const words[] = {"exit", "signal", "limit", "error", "stop", NULL};
    return words[index];
}

static const char *verdict_at(size_t index)
{
    static const char *const words[] = {"allow", "deny", NULL};
    return words[index];
}

static const char *reason_at(size_t index)
{
    return index + 1 < REASON_COUNT ? reason_name(index + 1) : NULL;
}

static const struct family_row {
    const char *name, *help;
    const char *label;                    /* besides the policy, or NULL */
    const char *(*word_at)(size_t index); /* its values, and then NULL */
} families[FAMILY_COUNT] = {
    [TASKS] = {"tasks", .help = "Tasks that are running."},
    [STARTS] = {"tasks_started_total", .help = "Tasks that have started."},
    [ENDS] = {"tasks_ended_total", "Tasks that have ended.", "ended_by", ending_at},
    [REQUESTS] = {"requests_total", "HTTP requests, by their first verdict.", "verdict", verdict_at},
    [CONNECTIONS] = {"connections_total", "Connections and other packets.", "verdict", verdict_at},
    [DENIALS] = {"denials_total", "Denied requests and connections.", "reason", reason_at},
    [FAILURES] = {"failed_responses_total", .help = "Allowed requests that ended with an error."},
    [SCRUBS] = {"scrubs_total", .help = "Responses in which a secret was masked."},
    [SENT] = {"sent_bytes_total", .help = "Bytes sent to servers, in exchanges that have ended."},
    [RECEIVED] = {"received_bytes_total", .help = "Bytes received from servers, in exchanges that have ended."},
    [TOKENS] = {"tokens_total", .help = "Tokens that models' responses have reported."},
};

static bool belongs_to(const struct counters *counters, const char *owner)
{
    return span_equal(counters->owner, span_view_string(owner));
}

static struct counters *find_or_make(struct metrics *metrics, const char *policy, const char *owner)
{
    for (size_t i = 0; i < metrics->count; i++)
        if (strcmp(metrics->items[i]->policy, policy) == 0 && belongs_to(metrics->items[i], owner))
            return metrics->items[i];
    struct counters *counters = arena_alloc(&metrics->arena, 1, sizeof *counters);
    counters->policy = arena_printf(&metrics->arena, "%s", policy).ptr;
    counters->owner = arena_copy(&metrics->arena, span_view_string(owner));
    return *ARENA_PUSH(&metrics->arena, metrics->items, metrics->count) = counters;
}

struct counters *metrics_counters(struct metrics *metrics, const char *policy, const char *owner)
{
    struct counters *counters = find_or_make(metrics, policy, owner);
    counters->whole = owner ? find_or_make(metrics, policy, NULL) : NULL;
    return counters;
}

static void add_at(struct counters *counters, enum family family, size_t index, uint64_t count)
{
    for (; counters; counters = counters->whole)
        counters->values[family][index] += count;
}

static void add(struct counters *counters, enum family family, uint64_t count)
{
    add_at(counters, family, 0, count);
}

/* What follows the first such key. Every record passes here, and parsing it would triple the keeper's work; the quotes
 * in a workload's text are escaped, so it cannot pass for a key. */
static struct span after(struct span record, struct span key)
{
    return span_skip(span_skip(record, span_find(record, key)), key.len);
}

static struct span word_after(struct span record, struct span key)
{
    struct span rest = after(record, key);
    return span_first(rest, span_find_byte(rest, '"'));
}

static uint64_t number_after(struct span record, struct span key, uint64_t otherwise)
{
    struct span rest = after(record, key);
    uint64_t number;
    return span_parse_number(span_first(rest, span_find_byte(rest, ',')), UINT64_MAX, &number) ? number : otherwise;
}

#define WORD(record, key) word_after(record, SPAN("\"" key "\":\""))
#define NUMBER(record, key, otherwise) number_after(record, SPAN("\"" key "\":"), otherwise)

static void add_by_label(struct counters *counters, enum family family, struct span word, uint64_t count)
{
    for (size_t i = 0; families[family].word_at(i); i++)
        if (span_equal(word, span_view_string(families[family].word_at(i))))
            add_at(counters, family, i, count);
}

void counters_add_start(struct counters *counters)
{
    add(counters, TASKS, 1);
    add(counters, STARTS, 1);
}

void counters_add_record(struct counters *counters, struct span record)
{
    struct span event = audit_view_event(record);
    bool is_request = span_equal(event, SPAN("request")), is_response = span_equal(event, SPAN("response"));
    if (is_request || span_equal(event, SPAN("connect"))) {
        struct span verdict = WORD(record, "verdict");
        uint64_t count = NUMBER(record, "count", 1);
        if (!span_contains(record, SPAN("\"of\":")))
            add_by_label(counters, is_request ? REQUESTS : CONNECTIONS, verdict, count);
        if (span_equal(verdict, SPAN("deny")))
            add_by_label(counters, DENIALS, WORD(record, "reason"), count);
    } else if (is_response || span_equal(event, SPAN("close"))) {
        add(counters, FAILURES, is_response && WORD(record, "error").len);
        add(counters, SENT, NUMBER(record, "sent", 0));
        add(counters, RECEIVED, NUMBER(record, "received", 0));
        add(counters, TOKENS, NUMBER(record, "tokens", 0));
    } else {
        add(counters, SCRUBS, span_equal(event, SPAN("scrub")));
    }
}

void counters_add_end(struct counters *counters, const char *ended_by)
{
    add(counters, TASKS, -1);
    add_by_label(counters, ENDS, span_view_string(ended_by), 1);
}

static void append_heading(struct buffer *out, const char *name, const char *help)
{
    buffer_printf(out, "# HELP lychgate_%s %s\n# TYPE lychgate_%s %s\n", name, help, name,
                  span_ends_with(span_view_string(name), SPAN("_total")) ? "counter" : "gauge");
}

/* A series is there from the start, or a rate would miss its first step. */
static void append_series(struct buffer *out, enum family family, const struct counters *counters)
{
    const struct family_row *row = &families[family];
    for (size_t i = 0; row->label ? row->word_at(i) != NULL : i == 0; i++) {
        buffer_printf(out, "lychgate_%s{policy=\"%s\"", row->name, counters->policy);
        if (row->label)
            buffer_printf(out, ",%s=\"%s\"", row->label, row->word_at(i));
        buffer_printf(out, "} %" PRIu64 "\n", counters->values[family][i]);
    }
}

void metrics_append(const struct metrics *metrics, const char *owner, struct buffer *out)
{
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        append_heading(out, families[family].name, families[family].help);
        for (size_t i = 0; i < metrics->count; i++)
            if (belongs_to(metrics->items[i], owner))
                append_series(out, family, metrics->items[i]);
    }
}

void metrics_append_one(struct buffer *out, const char *name, const char *help, uint64_t value)
{
    append_heading(out, name, help);
    buffer_printf(out, "lychgate_%s %" PRIu64 "\n", name, value);
}

void metrics_free(struct metrics *metrics)
{
    arena_free(&metrics->arena);
}
