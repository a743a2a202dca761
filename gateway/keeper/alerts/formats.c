#include "gateway/keeper/alerts/formats.h"

#include <inttypes.h>

#include "base/emit.h"
#include "base/text.h"
#include "gateway/audit/dump.h"
#include "gateway/audit/member.h"

/* Slack cuts a message up past 4,000 characters. */
enum { SLACK_LIST_BYTES = 3000 };
enum { OCSF_BASE_EVENT = 0, OCSF_DETECTION_FINDING = 2004, OCSF_CREATE = 1, OCSF_OTHER = 99 };

static json_t *title_of(const json_t *alert)
{
    CLEANUP(buffer_free) struct buffer title = {0};
    alert_append_title(alert, &title);
    return json_string(buffer_view_string(&title));
}

static void append_plain(const json_t *alerts, struct buffer *out)
{
    dump_append(out, alerts);
}

static void append_each(const json_t *alerts, json_t *(*convert)(json_t *alert), struct buffer *out)
{
    json_auto_t *list = json_array();
    for (size_t i = 0; i < json_array_size(alerts); i++)
        json_array_append_new(list, convert(json_array_get(alerts, i)));
    dump_append(out, list);
}

/* Even with its markup turned off, Slack reads <…> as a mention or a link. It would also make a link of the workload's
 * URL, and fetch it for a preview, so that is broken in the manner of threat reports. */
static void append_for_slack(struct buffer *out, const char *text)
{
    static const char *const escapes[UINT8_MAX + 1] = {['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['.'] = "[.]"};
    for (; *text; text++) {
        if (span_starts_with(span_view_string(text), SPAN("://")))
            buffer_append_string(out, "[:]");
        else if (escapes[(uint8_t)*text])
            buffer_append_string(out, escapes[(uint8_t)*text]);
        else
            buffer_append_byte(out, *text);
    }
}

static void append_origin(const json_t *alert, struct buffer *out)
{
    CLEANUP(buffer_free) struct buffer line = {0}, printable = {0};
    buffer_printf(&line, "lychgate: task %s of %s on %s", member_text(alert, "task"), member_text(alert, "user"),
                  member_text(alert, "machine"));
    json_t *labels = json_object_get(alert, "labels");
    for (void *label = json_object_iter(labels); label; label = json_object_iter_next(labels, label))
        buffer_printf(&line, ", %s=%s", json_object_iter_key(label), member_text(labels, json_object_iter_key(label)));
    text_append_printable(&printable, buffer_view(&line));
    append_for_slack(out, buffer_view_string(&printable));
}

static void append_slack(const json_t *alerts, struct buffer *out)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    append_origin(json_array_get(alerts, 0), &text);
    uint64_t unlisted = 0;
    for (size_t i = 0; i < json_array_size(alerts); i++) {
        const json_t *alert = json_array_get(alerts, i);
        if (i && buffer_size(&text) > SLACK_LIST_BYTES && !alert_is_last(alert)) {
            unlisted += alert_count(alert);
            continue;
        }
        json_auto_t *title = title_of(alert);
        buffer_printf(&text, "\n%s: ", member_text(alert, "severity"));
        append_for_slack(&text, json_string_value(title));
    }
    if (unlisted)
        buffer_printf(&text, "\nand %" PRIu64 " more, which the audit log lists", unlisted);
    emit_object(out, NULL);
    emit_span(out, "text", buffer_view(&text));
    emit_bool(out, "mrkdwn", false);
    emit_bool(out, "unfurl_links", false);
    emit_bool(out, "unfurl_media", false);
    emit_object_end(out);
}

/* The HTTP Event Collector takes a batch as one object after another. */
static void append_splunk(const json_t *alerts, struct buffer *out)
{
    for (size_t i = 0; i < json_array_size(alerts); i++) {
        json_t *alert = json_array_get(alerts, i);
        json_auto_t *event =
            json_pack("{s:f, s:s, s:s, s:s, s:O}", "time", (double)alert_time_ms(alert) / 1000, "host",
                      member_text(alert, "machine"), "source", "lychgate", "sourcetype", "_json", "event", alert);
        dump_append(out, event);
        buffer_append_byte(out, '\n');
    }
}

/* Alertmanager's values are all strings. */
static json_t *pick_as_texts(const json_t *alert, const char *const *keys)
{
    json_t *picked = json_object();
    for (; *keys; keys++) {
        json_t *value = json_object_get(alert, *keys);
        if (json_is_integer(value))
            json_object_set_new(picked, *keys, json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value)));
        else if (json_string_length(value))
            json_object_set(picked, *keys, value);
    }
    return picked;
}

/* It refuses a label's name with other bytes than these. */
static void add_task_labels(json_t *labels, json_t *own)
{
    for (void *label = json_object_iter(own); label; label = json_object_iter_next(own, label)) {
        CLEANUP(buffer_free) struct buffer name = {0};
        buffer_append_string(&name, "label_");
        for (const char *byte = json_object_iter_key(label); *byte; byte++)
            buffer_append_byte(&name, ascii_is_letter(*byte) || ascii_is_digit(*byte) ? *byte : '_');
        json_object_set(labels, buffer_view_string(&name), json_object_iter_value(label));
    }
}

/* Alerts with equal labels replace each other, so `seq` is among them. */
static json_t *to_alertmanager(json_t *alert)
{
    static const char *const naming[] = {"severity", "task", "machine", "user", "event", "reason", "host", "seq", NULL};
    static const char *const telling[] = {"detail", "rule", "credential", "pid", "program", "log", "hash", NULL};
    json_t *labels = pick_as_texts(alert, naming), *annotations = pick_as_texts(alert, telling);
    json_object_set_new(labels, "alertname", json_string("lychgate"));
    add_task_labels(labels, json_object_get(alert, "labels"));
    json_object_set_new(annotations, "summary", title_of(alert));
    json_object_set_new(annotations, "count", json_sprintf("%" PRIu64, alert_count(alert)));
    return json_pack("{s:o, s:o, s:s}", "labels", labels, "annotations", annotations, "startsAt",
                     member_text(alert, "time"));
}

static void append_alertmanager(const json_t *alerts, struct buffer *out)
{
    append_each(alerts, to_alertmanager, out);
}

/* OCSF's severities from 1 to 4 are ours. */
static json_t *to_ocsf(json_t *alert)
{
    enum severity severity = alert_severity(alert);
    bool is_finding = severity != SEVERITY_INFO;
    int class = is_finding ? OCSF_DETECTION_FINDING : OCSF_BASE_EVENT, activity = is_finding ? OCSF_CREATE : OCSF_OTHER;
    const char *hash = member_text(alert, "hash");
    json_t *metadata = json_pack("{s:s, s:s, s:s, s:{s:s, s:s}}", "version", "1.3.0", "uid", hash, "correlation_uid",
                                 member_text(alert, "task"), "product", "name", "lychgate", "vendor_name", "lychgate");
    json_t *finding =
        is_finding ? json_pack("{s:s, s:o, s:[s]}", "uid", hash, "title", title_of(alert), "types", alert_kind(alert))
                   : NULL;
    return json_pack("{s:i, s:i, s:i, s:i, s:i, s:I, s:I, s:o, s:o, s:o*, s:O}", "category_uid", class / 1000,
                     "class_uid", class, "activity_id", activity, "type_uid", class * 100 + activity, "severity_id",
                     1 + severity, "time", (json_int_t)alert_time_ms(alert), "count", (json_int_t)alert_count(alert),
                     "message", title_of(alert), "metadata", metadata, "finding_info", finding, "unmapped", alert);
}

static void append_ocsf(const json_t *alerts, struct buffer *out)
{
    append_each(alerts, to_ocsf, out);
}

static const struct {
    void (*append)(const json_t *alerts, struct buffer *out);
    const char *token_scheme;
    bool is_summary;
} formats[] = {
    [FORMAT_JSON] = {append_plain, "Bearer", false},    [FORMAT_SLACK] = {append_slack, "Bearer", true},
    [FORMAT_SPLUNK] = {append_splunk, "Splunk", false}, [FORMAT_ALERTMANAGER] = {append_alertmanager, "Bearer", false},
    [FORMAT_OCSF] = {append_ocsf, "Bearer", false},
};

void format_append(enum alert_format format, const json_t *alerts, struct buffer *out)
{
    formats[format].append(alerts, out);
}

const char *format_token_scheme(enum alert_format format)
{
    return formats[format].token_scheme;
}

bool format_is_summary(enum alert_format format)
{
    return formats[format].is_summary;
}
