#include "gateway/keeper/log/denials.h"

#include <inttypes.h>

#include "base/emit.h"
#include "base/text.h"
#include "gateway/audit/member.h"
#include "gateway/audit/wording.h"

enum { MAX_DISTINCT = 1000, MAX_SUMMARY_LINES = 100, MAX_RECORD_BYTES = 256 << 10 };

/* Stands for a client that would not accept the task's certificate, which the log has as an error of its `close`. */
#define UNTRUSTED "certificate-rejected"

struct denial {
    const char *host, *reason;
    const char *attempt; /* "GET https://example.com/a", say */
    const char *rule;    /* that denied it, or NULL */
    const char *flag;    /* that would allow it, or NULL */
    const char *detail;  /* of the first, if it has one of `detailed_reasons` and no flag; else NULL */
    uint64_t count;
    bool is_lookup;
};

/* For the denials that no flag would lift, or none by itself. */
static const struct advice {
    const char *reason, *text;
} advice[] = {
    {"name-mismatch", "the name that was looked up, the SNI and the Host header must agree"},
    {"out-of-scope", "a credential's placeholder was sent outside its `scope:`"},
    {"credential-error", "a credential could not be renewed; the log says why"},
    {"foreign-credential", "it carried a key that is not the task's; `foreign:` exempts a request"},
    {"not-approved", "an `ask` rule held it; `lychgate watch` or `lychgate approve` lets such a request go on"},
    {"rate", "raise the `rate:`, or the `shared-rate:`"},
    {"budget", "raise the `budget:`"},
    {UNTRUSTED, "that must replace the other rules for the host, which then gets no keys"},
    {"private-address", "`upstream.private` or `upstream.hosts` lets a name lead to a private address"},
};

/* Their records say more than any advice could. */
static const char *const detailed_reasons[] = {"malformed", "not-allowed", "budget", "store-unavailable"};

static const char *find_verb(const json_t *record)
{
    if (member_is(record, "event", "dns"))
        return "lookup of";
    const char *method = member_text(record, "method");
    return method[0] ? method : member_text(record, "protocol");
}

void denials_append_attempt(struct buffer *out, const json_t *record, size_t max_path_bytes)
{
    struct wording_destination destination = {.verb = span_view_string(find_verb(record)),
                                              .scheme = span_view_string(member_text(record, "scheme")),
                                              .host = span_view_string(member_text(record, "host")),
                                              .port = member_number(record, "port")};
    wording_append_destination(out, &destination, buffer_append);
    struct span path = span_view_string(member_text(record, "path"));
    buffer_append_string(out, wording_gap_before(path));
    buffer_append(out, span_first(path, max_path_bytes));
}

static const char *keep(struct denials *denials, const char *text)
{
    return text[0] ? arena_copy(&denials->arena, span_view_string(text)).ptr : NULL;
}

static struct denial *add_denial(struct denials *denials, const json_t *record, const char *reason, struct span key)
{
    struct denial *denial = arena_alloc(&denials->arena, 1, sizeof *denial);
    denial->host = arena_copy(&denials->arena, span_view_string(member_text(record, "host"))).ptr;
    denial->reason = keep(denials, reason);
    denial->rule = strcmp(reason, "deny-rule") == 0 ? keep(denials, member_text(record, "rule")) : NULL;
    if (member_text(record, "suggest")[0]) {
        CLEANUP(buffer_free) struct buffer flag = {0};
        buffer_append_string(&flag, "--allow ");
        text_append_shell_word(&flag, span_view_string(member_text(record, "suggest")));
        denial->flag = keep(denials, buffer_view_string(&flag));
    } else if (span_is_among(span_view_string(reason), detailed_reasons, COUNT(detailed_reasons))) {
        denial->detail = keep(denials, member_text(record, "detail"));
    }
    key = arena_copy(&denials->arena, key);
    denial->attempt = strchr(key.ptr, ' ') + 1;
    map_put(&denials->by_key, key, denial);
    return *ARENA_PUSH(&denials->arena, denials->items, denials->count) = denial;
}

static void note_quiet_host(struct denials *denials, struct span host)
{
    if (denials->quiet_count == MAX_DISTINCT || map_get(&denials->reached_hosts, host))
        return;
    denials->quiet_count++;
    map_put(&denials->reached_hosts, arena_copy(&denials->arena, host), denials);
}

void denials_count(struct denials *denials, struct span record)
{
    /* Quotes within a string are escaped, so a workload cannot make these appear. */
    denials->observed +=
        span_contains(record, SPAN("\"observed\":true")) && span_contains(record, SPAN("\"event\":\"request\""));
    bool is_denial = span_contains(record, SPAN("\"verdict\":\"deny\""));
    if (record.len > MAX_RECORD_BYTES || !(is_denial || span_contains(record, SPAN("\"suggest\":\""))))
        return;
    json_auto_t *fields = json_loadb(record.ptr, record.len, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    const char *reason = is_denial ? member_text(fields, "reason") : UNTRUSTED;
    if (!fields || !reason[0])
        return;
    if (json_is_true(json_object_get(fields, "quiet"))) {
        note_quiet_host(denials, span_view_string(member_text(fields, "host")));
        return;
    }

    bool is_lookup = member_is(fields, "event", "dns");
    json_int_t count = member_number(fields, "count");
    count = count > 0 ? count : 1;
    CLEANUP(buffer_free) struct buffer key = {0};
    buffer_printf(&key, "%s ", reason);
    denials_append_attempt(&key, fields, DENIALS_SHORT_PATH_BYTES);
    struct denial *denial = map_get(&denials->by_key, buffer_view(&key));
    if (!denial && denials->count < MAX_DISTINCT) {
        denial = add_denial(denials, fields, reason, buffer_view(&key));
        denial->is_lookup = is_lookup;
        if (!is_lookup)
            map_put(&denials->reached_hosts, span_view_string(denial->host), denials);
    }
    *(denial ? &denial->count : &denials->unlisted) += count;
}

/* A lookup says nothing new once the connection that followed it is listed, or was denied quietly. */
static bool is_listed(const struct denials *denials, const struct denial *denial)
{
    return !denial->is_lookup || !map_get(&denials->reached_hosts, span_view_string(denial->host));
}

static void append_lines(const struct denial *denial, struct buffer *out)
{
    buffer_append_string(out, "lychgate: denied ");
    text_append_printable(out, span_view_string(denial->attempt));
    buffer_append_string(out, " (");
    text_append_printable(out, span_view_string(denial->reason));
    if (denial->count > 1)
        buffer_printf(out, ", %" PRIu64 " times", denial->count);
    buffer_append_string(out, ")\n");
    if (denial->flag) {
        buffer_printf(out, "  to allow it: %s\n", denial->flag);
    } else if (denial->rule || denial->detail) {
        buffer_append_string(out, denial->rule ? "  by the deny rule: " : "  ");
        text_append_printable(out, span_view_string(denial->rule ? denial->rule : denial->detail));
        buffer_append_byte(out, '\n');
    }
    for (size_t i = 0; i < COUNT(advice); i++)
        if (strcmp(advice[i].reason, denial->reason) == 0)
            buffer_printf(out, "  %s\n", advice[i].text);
    if (span_starts_with(span_view_string(denial->attempt), SPAN("CONNECT ")))
        buffer_append_string(
            out, "  the client takes that host for a proxy: leave out its HTTPS_PROXY, and see `upstream.proxy`\n");
}

void denials_append_summary(const struct denials *denials, struct buffer *out)
{
    uint64_t more = denials->unlisted;
    for (size_t i = 0, shown = 0; i < denials->count; i++) {
        if (!is_listed(denials, denials->items[i]))
            continue;
        if (shown++ < MAX_SUMMARY_LINES)
            append_lines(denials->items[i], out);
        else
            more += denials->items[i]->count;
    }
    if (more)
        buffer_printf(out, "lychgate: denied %" PRIu64 " more, which the audit log lists\n", more);
}

void denials_emit(const struct denials *denials, struct buffer *out)
{
    emit_list(out, "denials");
    for (size_t i = 0; i < denials->count; i++) {
        const struct denial *denial = denials->items[i];
        if (!is_listed(denials, denial))
            continue;
        emit_object(out, NULL);
        emit_string(out, "host", denial->host);
        emit_string(out, "reason", denial->reason);
        emit_number(out, "count", denial->count);
        emit_string(out, "flag", denial->flag);
        emit_string(out, "attempt", denial->attempt);
        emit_object_end(out);
    }
    emit_list_end(out);
    if (denials->unlisted)
        emit_number(out, "unlisted_denials", denials->unlisted);
}

void denials_free(struct denials *denials)
{
    map_free(&denials->by_key);
    map_free(&denials->reached_hosts);
    arena_free(&denials->arena);
}
