#include "gateway/audit/wording.h"

#include <inttypes.h>

#include "base/text.h"

/* What a line shows in another way, or leaves to the record itself. Any field that is not here is shown. */
static const char *const unspoken[] = {
    "v",      "task",     "seq",  "time", "event", "prev", "verdict",      "observed",   "of",    "method",
    "scheme", "protocol", "host", "port", "path",  "argv", "host_sockets", "keeper_pid", "audit", "detail",
};

enum tone wording_tone(const struct record *record)
{
    if (record_is(record, "verdict", "deny"))
        return record_is(record, "quiet", "true") ? TONE_FAINT : TONE_DENIED;
    if (record_is(record, "event", "request"))
        return record_is(record, "observed", "true") ? TONE_NOTABLE : TONE_ALLOWED;
    if (record_is(record, "event", "exec") || record_is(record, "event", "task.start") ||
        record_is(record, "event", "task.end"))
        return TONE_PLAIN;
    bool is_routine = record_is(record, "event", "response") || record_is(record, "event", "close") ||
                      record_is(record, "verdict", "allow");
    return is_routine && !record_value(record, "error").len ? TONE_FAINT : TONE_NOTABLE;
}

const char *wording_verdict(const struct record *record)
{
    if (record_is(record, "verdict", "allow"))
        return record_is(record, "observed", "true") ? "observe" : "allow";
    return record_is(record, "verdict", "deny") ? "deny" : "";
}

void wording_append_destination(struct buffer *out, const struct wording_destination *destination,
                                void (*append)(struct buffer *out, struct span text))
{
    struct span scheme = destination->scheme;
    bool is_ipv6 = span_has_byte(destination->host, ':');
    append(out, destination->verb);
    buffer_append_string(out, destination->verb.len ? " " : "");
    append(out, scheme);
    buffer_append_string(out, scheme.len ? "://" : "");
    buffer_append_string(out, is_ipv6 ? "[" : "");
    append(out, destination->host);
    buffer_append_string(out, is_ipv6 ? "]" : "");
    uint64_t usual_port = span_equal(scheme, SPAN("https")) ? 443 : span_equal(scheme, SPAN("http")) ? 80 : 0;
    if (destination->port && destination->port != usual_port)
        buffer_printf(out, ":%" PRIu64, destination->port);
}

const char *wording_gap_before(struct span target)
{
    return target.len && target.ptr[0] != '/' ? " " : "";
}

/* A program chooses its own first argument, so its path stands in for that. */
void wording_append_subject(struct buffer *out, struct record *record)
{
    struct span path = record_text(record, "path"), rest = record_value(record, "argv"), word;
    struct span scheme = record_text(record, "scheme");
    struct wording_destination destination = {record_text(record, scheme.len ? "method" : "protocol"), scheme,
                                              record_text(record, "host"), record_number(record, "port")};
    wording_append_destination(out, &destination, text_append_printable);
    buffer_append_string(out, scheme.len ? wording_gap_before(path) : "");
    (rest.len && path.len ? text_append_shell_word : text_append_printable)(out, path);
    for (bool is_first = true; record_next_item(&rest, &word); is_first = false) {
        buffer_append_string(out, is_first ? "" : " ");
        if (!is_first || !path.len)
            text_append_shell_word(out, record_decode(record, word));
    }
}

void wording_append_size(struct buffer *out, uint64_t bytes)
{
    int power = bytes ? (63 - __builtin_clzll(bytes)) / 10 : 0;
    if (power)
        buffer_printf(out, "%.1f%c", (double)bytes / (double)(UINT64_C(1) << 10 * power), " KMGTPE"[power]);
    else
        buffer_append_decimal(out, bytes);
}

void wording_append_details(struct buffer *out, struct record *record)
{
    const char *gap = "";
    for (const struct record_field *field = record->fields; field < record->fields + record->field_count; field++) {
        bool is_nested = field->value.ptr[0] == '{' || field->value.ptr[0] == '[';
        if (is_nested || span_is_among(field->key, unspoken, COUNT(unspoken)) || span_equal(field->value, SPAN("null")))
            continue;
        buffer_append_string(out, gap);
        text_append_printable(out, field->key);
        buffer_append_byte(out, '=');
        text_append_shell_word(out, record_decode(record, field->value));
        gap = " ";
    }
}
