#include "rules/alert_keys.h"

#include <sys/un.h>

#include "base/reason.h"
#include "rules/receiver.h"
#include "rules/source_keys.h"

enum { SYSLOG_PORT = 514 };

static const char *const severities[] = {"info", "low", "medium", "high"};
static const char *const formats[] = {"json", "slack", "splunk", "alertmanager", "ocsf"};
/* That lychgate sets itself, or that frame the request. */
static const char *const own_headers[] = {"Host",    "Content-Length", "Transfer-Encoding", "Connection",
                                          "Upgrade", "Webhook-Id",     "Webhook-Timestamp", "Webhook-Signature"};

const char *severity_name(enum severity severity)
{
    return severities[severity];
}

const char *alert_format_name(enum alert_format format)
{
    return formats[format];
}

bool receiver_parse_url(const struct receiver *receiver, struct span text, struct arena *arena, struct service_url *out,
                        struct error *error)
{
    bool sends_secret = receiver->url.source.place || receiver->token.place;
    for (size_t i = 0; i < receiver->header_count; i++)
        sends_secret |= !receiver->headers[i].text;
    return (sends_secret ? service_url_parse : service_url_parse_any)(text, arena, out, error);
}

static bool parse_severity(struct loader *loader, const struct node *value, void *field)
{
    unsigned index;
    if (!loader_choose(loader, value, severities + SEVERITY_LOW, COUNT(severities) - SEVERITY_LOW, &index))
        return false;
    *(enum severity *)field = SEVERITY_LOW + index;
    return true;
}

static bool parse_format(struct loader *loader, const struct node *value, void *field)
{
    return loader_choose(loader, value, formats, COUNT(formats), field);
}

static bool parse_events(struct loader *loader, const struct node *value, void *field)
{
    return loader_choose_either(loader, value, "alerts", "all", field);
}

static bool parse_text(struct loader *loader, const struct node *value, void *field)
{
    struct receiver_text *text = field;
    return value->kind == NODE_MAP || value->kind == NODE_LIST ? key_parse_source(loader, value, &text->source)
                                                               : key_parse_string(loader, value, &text->text);
}

static bool parse_header(struct loader *loader, const struct node *name, const struct node *value,
                         struct receiver_text *header)
{
    if (!key_parse_word(loader, name, &header->name) || !parse_text(loader, value, header))
        return false;
    for (size_t i = 0; i < COUNT(own_headers); i++)
        if (strcasecmp(header->name, own_headers[i]) == 0)
            return loader_fail(loader, name, "remove it", "lychgate sets the header %s itself", own_headers[i]);
    for (const char *byte = header->text; byte && *byte; byte++)
        if ((uint8_t)*byte < ' ' || *byte == 0x7f)
            return loader_fail(loader, value, "write it on one line", "a header holds a control character");
    return true;
}

static bool parse_headers(struct loader *loader, const struct node *map, void *field)
{
    struct receiver *receiver = field;
    if (map->kind != NODE_MAP)
        return loader_fail(loader, map, "write {X-Team: red, X-Api-Key: {env: NAME}}", "expected names and values");
    for (size_t i = 0; i < map->count; i += 2)
        if (!parse_header(loader, map->items[i], map->items[i + 1],
                          ARENA_PUSH(loader->arena, receiver->headers, receiver->header_count)))
            return false;
    return true;
}

static bool parse_syslog(struct loader *loader, const struct node *value, void *field)
{
    struct syslog_address *address = field;
    struct span text, scheme, rest;
    if (!loader_text(loader, value, &text))
        return false;
    text = span_equal_nocase(text, SPAN("local")) ? SPAN("/dev/log") : text;
    span_drop_prefix(&text, SPAN("unix://"));
    if (span_starts_with(text, SPAN("/"))) {
        address->socket = text.ptr;
        return text.len < sizeof(struct sockaddr_un){0}.sun_path ||
               loader_fail(loader, value, "use a shorter one", "the path is too long for a socket");
    }
    span_split(text, ':', &scheme, &rest);
    address->is_tcp = span_equal_nocase(scheme, SPAN("tcp"));
    if (!(address->is_tcp || span_equal_nocase(scheme, SPAN("udp"))) || !span_drop_prefix(&rest, SPAN("//")))
        return loader_fail(loader, value, "write local, the full path of a socket, udp://HOST:PORT or tcp://HOST:PORT",
                           "not the address of a syslog server");
    if (!rule_parse_authority(rest, &address->host, &address->port, loader->error))
        return loader_blame(loader, value);
    address->port = address->port ? address->port : SYSLOG_PORT;
    return true;
}

static bool parse_command(struct loader *loader, const struct node *value, void *field)
{
    struct secret_source source;
    bool is_valid = key_parse_document_command(loader, value, &source);
    *(struct string_list *)field = source.command;
    return is_valid;
}

#define FIELD(member) offsetof(struct receiver, member)

enum { KIND_COUNT = RECEIVER_COMMAND + 1, FIRST_WEBHOOK_KEY = KIND_COUNT + 3 };

static const struct key keys[] = {
    [RECEIVER_WEBHOOK] = {"webhook", parse_text, FIELD(url), .help = "The URL that alerts go to, or its source."},
    [RECEIVER_SYSLOG] = {"syslog", parse_syslog, FIELD(syslog), .help = "local, a socket, udp://HOST or tcp://HOST."},
    [RECEIVER_COMMAND] = {"command", parse_command, FIELD(command), .help = "A command that reads alerts as JSON."},
    {"severity", parse_severity, FIELD(least), .help = "The least that is sent: low, medium or high."},
    {"events", parse_events, FIELD(wants_all), .help = "alerts, or all for every record of the log."},
    {"last-hash", key_parse_bool, FIELD(wants_last_hash), .help = "Send the task's end, with the log's last hash."},
    [FIRST_WEBHOOK_KEY] = {"format", parse_format, FIELD(format), .help = "json, slack, splunk, alertmanager or ocsf."},
    {"headers", parse_headers, .help = "More headers, each a text or the source of one."},
    {"key", key_parse_source, FIELD(key), .help = "The source of the key that signs each request."},
    {"token", key_parse_source, FIELD(token), .help = "The source of the token for the Authorization header."},
};

const struct section receiver_section = {"in one of alerts", keys, COUNT(keys)};

const char *receiver_kind_name(enum receiver_kind kind)
{
    return keys[kind].name;
}

static bool settle_kind(struct loader *loader, const struct node *map, struct receiver *receiver)
{
    size_t count = 0;
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        if (node_find(map, keys[kind].name)) {
            receiver->kind = kind;
            count++;
        }
    }
    if (count != 1)
        return loader_fail(loader, map, "give each receiver an item of its own, with a dash before it",
                           "a receiver has exactly one of webhook, syslog and command");
    for (size_t i = FIRST_WEBHOOK_KEY; receiver->kind != RECEIVER_WEBHOOK && i < COUNT(keys); i++)
        if (node_find(map, keys[i].name))
            return loader_fail(loader, node_find(map, keys[i].name), "remove it", "only a webhook has \"%s\"",
                               keys[i].name);
    return true;
}

static bool settle_events(struct loader *loader, const struct node *map, struct receiver *receiver)
{
    /* These two wake people up, which the end of a task should not. */
    bool is_for_people = receiver->format == FORMAT_SLACK || receiver->format == FORMAT_ALERTMANAGER;
    if (!node_find(map, "last-hash"))
        receiver->wants_last_hash = !is_for_people;
    if (receiver->wants_all && is_for_people)
        return loader_fail(loader, map, "send the whole record as json, splunk or ocsf, or to syslog",
                           "the format %s is for alerts alone", formats[receiver->format]);
    return !receiver->wants_all || !(node_find(map, "severity") || !receiver->wants_last_hash) ||
           loader_fail(loader, map, "remove severity and last-hash, or events", "events: all leaves nothing out");
}

bool key_add_receiver(struct loader *loader, const struct node *value, void *field)
{
    struct policy *policy = field;
    if (policy->receiver_count == POLICY_MAX_RECEIVERS)
        return loader_fail(loader, value, "name fewer", "more than %d receivers", POLICY_MAX_RECEIVERS);
    struct receiver *receiver = ARENA_PUSH(loader->arena, policy->receivers, policy->receiver_count);
    *receiver = (struct receiver){.place = loader_place(loader, value), .least = SEVERITY_LOW};
    if (!section_parse(loader, &receiver_section, value, receiver) || !settle_kind(loader, value, receiver) ||
        !settle_events(loader, value, receiver))
        return false;
    return !receiver->url.text ||
           receiver_parse_url(receiver, span_view_string(receiver->url.text), loader->arena, &(struct service_url){0},
                              loader->error) ||
           loader_blame(loader, node_find(value, "webhook"));
}

bool key_add_stop_reason(struct loader *loader, const struct node *value, void *field)
{
    const char *words[REASON_COUNT] = {0};
    for (enum reason reason = REASON_MALFORMED; reason < COUNT(words); reason++)
        words[reason] = reason == REASON_UPSTREAM_ERROR ? NULL : reason_name(reason);
    unsigned reason;
    if (!loader_choose(loader, value, words, COUNT(words), &reason))
        return false;
    *(uint32_t *)field |= 1U << reason;
    return true;
}
