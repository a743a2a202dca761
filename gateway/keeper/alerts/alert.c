#include "gateway/keeper/alerts/alert.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "gateway/audit/member.h"
#include "gateway/keeper/log/denials.h"

enum { TEXT_MAX_BYTES = 1024 };

/* Any other denial is medium. */
static const struct {
    const char *kind;
    enum severity severity;
} severities[] = {
    {"out-of-scope", SEVERITY_HIGH},  {"foreign-credential", SEVERITY_HIGH},
    {"name-mismatch", SEVERITY_HIGH}, {"private-address", SEVERITY_HIGH},
    {"scrub", SEVERITY_HIGH},         {"file", SEVERITY_HIGH},
    {"rate", SEVERITY_LOW},           {"budget", SEVERITY_LOW},
    {"limit", SEVERITY_LOW},
};

/* Quotes within a string are escaped, so a workload cannot make these appear. */
static const struct span marks[] = {
    SPAN_INIT("\"verdict\":\"deny\""), SPAN_INIT("\"event\":\"scrub\""),    SPAN_INIT("\"event\":\"file\""),
    SPAN_INIT("\"event\":\"limit\""),  SPAN_INIT("\"event\":\"task.end\""),
};

bool alert_is_possible(struct span record)
{
    for (size_t i = 0; i < COUNT(marks); i++)
        if (span_contains(record, marks[i]))
            return true;
    return false;
}

static bool is_denial(const json_t *alert)
{
    return member_is(alert, "verdict", "deny");
}

const char *alert_kind(const json_t *alert)
{
    return member_text(alert, is_denial(alert) ? "reason" : "event");
}

enum severity alert_kind_severity(struct span kind)
{
    for (size_t i = 0; i < COUNT(severities); i++)
        if (span_equal(kind, span_view_string(severities[i].kind)))
            return severities[i].severity;
    return SEVERITY_INFO;
}

enum severity alert_severity(const json_t *record)
{
    if (json_is_true(json_object_get(record, "quiet")))
        return SEVERITY_INFO;
    enum severity severity = alert_kind_severity(span_view_string(alert_kind(record)));
    return severity == SEVERITY_INFO && is_denial(record) ? SEVERITY_MEDIUM : severity;
}

bool alert_is_last(const json_t *alert)
{
    return member_is(alert, "event", "task.end");
}

uint64_t alert_count(const json_t *alert)
{
    json_int_t count = member_number(alert, "count");
    return count > 0 ? count : 1;
}

uint64_t alert_time_ms(const json_t *alert)
{
    struct span time = span_view_string(member_text(alert, "time")), whole, fraction;
    uint64_t seconds, milliseconds;
    span_split(time, '.', &whole, &fraction);
    bool is_read =
        clock_parse_rfc3339(time, &seconds) && span_parse_number(span_first(fraction, 3), 999, &milliseconds);
    return is_read ? seconds * 1000 + milliseconds : 0;
}

void alert_shorten(json_t *alert)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(alert, next, key, value)
    {
        if (json_is_array(value)) {
            json_object_del(alert, key);
        } else if (json_string_length(value) > TEXT_MAX_BYTES) {
            int length = TEXT_MAX_BYTES;
            while ((json_string_value(value)[length] & 0xc0) == 0x80)
                length--;
            json_object_set_new(alert, key, json_sprintf("%.*s…", length, json_string_value(value)));
        }
    }
}

static void append_subject(const json_t *alert, struct buffer *out)
{
    const char *kind = alert_kind(alert);
    if (is_denial(alert)) {
        buffer_append_string(out, "denied ");
        denials_append_attempt(out, alert, DENIALS_SHORT_PATH_BYTES);
        buffer_printf(out, " (%s)", kind);
    } else if (strcmp(kind, "scrub") == 0) {
        buffer_printf(out, "%s sent back the secret of %s", member_text(alert, "host"),
                      member_text(alert, "credential"));
    } else if (strcmp(kind, "file") == 0) {
        buffer_printf(out, "protected file %s (%s)", member_text(alert, "path"), member_text(alert, "action"));
    } else if (strcmp(kind, "limit") == 0) {
        buffer_printf(out, "hit the %s limit", member_text(alert, "limit"));
    } else if (alert_is_last(alert)) {
        buffer_printf(out, "ended by %s; the last hash is %s", member_text(alert, "ended_by"),
                      member_text(alert, "hash"));
    } else {
        buffer_append_string(out, kind);
    }
}

void alert_append_title(const json_t *alert, struct buffer *out)
{
    CLEANUP(buffer_free) struct buffer title = {0};
    append_subject(alert, &title);
    if (member_text(alert, "program")[0])
        buffer_printf(&title, " from %s", member_text(alert, "program"));
    if (member_text(alert, "grouped")[0])
        buffer_printf(&title, " and others of that %s", member_text(alert, "grouped"));
    if (alert_count(alert) > 1)
        buffer_printf(&title, ", %" PRIu64 " times", alert_count(alert));
    text_append_printable(out, buffer_view(&title));
}
