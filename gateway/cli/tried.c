#include "gateway/cli/tried.h"

#include "base/attachment_link.h"

static enum fate fate_of(const struct record *record)
{
    if (record_is(record, "verdict", "allow"))
        return record_is(record, "observed", "true") ? FATE_OBSERVED : FATE_ALLOWED;
    if (record_is(record, "reason", reason_name(REASON_DENY_RULE)))
        return FATE_DENY_RULE;
    bool lacks_rule =
        record_is(record, "reason", reason_name(REASON_NOT_ALLOWED)) && record_value(record, "suggest").len;
    return lacks_rule ? FATE_NOT_ALLOWED : FATE_REFUSED;
}

/* A connection's record has no scheme, but the rule that allowed it, or would have, does. */
static enum scheme scheme_of_connection(struct record *record, enum fate fate)
{
    struct span rule = record_text(record, fate == FATE_ALLOWED ? "rule" : "suggest");
    if (!rule.len)
        return fate == FATE_DENY_RULE && record_is(record, "protocol", "tcp") ? SCHEME_TCP : SCHEME_ANY;
    enum scheme scheme = scheme_from_name(span_first(rule, span_find(rule, SPAN("://"))));
    return scheme_is_relayed(scheme) && span_contains(rule, SPAN("://")) ? scheme : SCHEME_ANY;
}

bool tried_read(struct record *record, struct tried *out)
{
    bool is_request = record_is(record, "event", "request");
    if ((!is_request && !record_is(record, "event", "connect")) || record_is(record, "masked", "true") ||
        (record_is(record, "rule", ATTACHMENT_RULE) && record_is(record, "host", ATTACHMENT_HOST)))
        return false;
    struct rule_request *request = &out->question.request;
    out->fate = fate_of(record);
    *request = (struct rule_request){
        .scheme =
            is_request ? scheme_from_name(record_text(record, "scheme")) : scheme_of_connection(record, out->fate),
        .host = &out->question.host,
        .port = (uint16_t)record_number(record, "port"),
        .method = record_text(record, "method"),
        .target = record_text(record, "path"),
        .is_websocket = record_is(record, "websocket", "true"),
    };
    struct error error;
    return request->scheme != SCHEME_ANY && request->port && (!is_request || request->method.len) &&
           host_parse(record_text(record, "host"), &out->question.host, &error);
}

struct verdict tried_judge(const struct policy *policy, const struct rule_request *request)
{
    struct verdict verdict;
    enum treatment treatment = decide_connection(policy, request->host, request->port, &verdict);
    return treatment_relays(treatment, request->scheme) ? verdict : decide_request(policy, request);
}
