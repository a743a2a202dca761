#include "gateway/proxy/judge.h"

#include "base/clock.h"

static const struct span steering_fields[] = {
    SPAN_INIT("forwarded"),
    SPAN_INIT("x-forwarded-host"),
    SPAN_INIT("x-original-url"),
    SPAN_INIT("x-rewrite-url"),
};

static const struct span override_fields[] = {
    SPAN_INIT("x-http-method-override"),
    SPAN_INIT("x-http-method"),
    SPAN_INIT("x-method-override"),
};

static bool is_among(struct span name, const struct span *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (http_names_alike(name, names[i]))
            return true;
    return false;
}

void judge_drop_steering_fields(struct http_fields *fields, bool are_trailers)
{
    size_t kept = 0;
    for (size_t i = 0; i < fields->count; i++) {
        struct span name = fields->items[i].name;
        if (!http_names_alike(span_first(name, strlen("proxy-")), SPAN("proxy-")) &&
            !is_among(name, steering_fields, COUNT(steering_fields)) &&
            !(are_trailers && is_among(name, override_fields, COUNT(override_fields))))
            fields->items[kept++] = fields->items[i];
    }
    fields->count = kept;
}

static enum scheme scheme_of(const struct client *client)
{
    return client->is_tls ? SCHEME_HTTPS : SCHEME_HTTP;
}

void judge_describe(const struct client *client, const struct http_head *head, struct judgement *out)
{
    *out = (struct judgement){.attempt = {.event = "request",
                                          .scheme = scheme_name(scheme_of(client)),
                                          .host = host_view(&client->host),
                                          .port = client->port}};
    if (head) {
        out->attempt.method = head->method;
        out->attempt.path = http_target_path(head->target);
    }
}

static void deny(struct judgement *judgement, enum reason reason, struct span detail, const char *fix)
{
    judgement->attempt.reason = reason;
    judgement->attempt.detail = detail;
    judgement->fix = fix;
}

static void deny_name(struct judgement *judgement, const char *where, struct span claimed, struct arena *arena)
{
    judgement->attempt.claimed = arena_copy(arena, claimed);
    deny(judgement, REASON_NAME_MISMATCH,
         arena_printf(arena, "%s names %.*s, but the connection was made to %.*s, port %u", where, SPAN_ARG(claimed),
                      SPAN_ARG(judgement->attempt.host), judgement->attempt.port),
         "connect to the host by its own name, with no proxy settings");
}

static bool check_authority(const struct client *client, const char *where, struct span authority, struct arena *arena,
                            struct judgement *judgement)
{
    struct host host;
    uint16_t port;
    struct error error;
    if (!host_parse_authority(authority, &host, &port, &error))
        deny(judgement, REASON_MALFORMED, arena_printf(arena, "in %s, %s", where, error.cause), NULL);
    else if (!client_agrees(client, &host) || (port && port != client->port))
        deny_name(judgement, where, authority, arena);
    return !judgement->attempt.reason;
}

static bool check_names(const struct client *client, const struct http_head *head, struct arena *arena,
                        struct judgement *judgement)
{
    struct span host_field = http_fields_value(&head->fields, SPAN("Host"));
    if (!check_authority(client, "the Host header", host_field, arena, judgement))
        return false;
    bool has_other_authority =
        (head->scheme.len || head->authority.len) && head->authority.ptr && !span_equal(head->authority, host_field);
    if (has_other_authority && !check_authority(client, "the target", head->authority, arena, judgement))
        return false;
    if (head->scheme.len && scheme_from_name(head->scheme) != scheme_of(client))
        deny(judgement, REASON_MALFORMED, SPAN("the target's scheme is not that of the connection"), NULL);
    else if (client->server_name.len && !client_agrees(client, &client->server_name))
        deny_name(judgement, "the TLS hello", host_view(&client->server_name), arena);
    return !judgement->attempt.reason;
}

static struct rule_request make_question(const struct client *client, const struct http_head *head, struct arena *arena)
{
    struct rule_request question = {.scheme = scheme_of(client),
                                    .host = &client->host,
                                    .port = client->port,
                                    .method = head->method,
                                    .target = head->target,
                                    .is_websocket = head->upgrade.len > 0};
    struct span *overrides = NULL;
    for (size_t i = 0; i < head->fields.count; i++)
        if (is_among(head->fields.items[i].name, override_fields, COUNT(override_fields)))
            *ARENA_PUSH(arena, overrides, question.override_count) = head->fields.items[i].value;
    question.overrides = overrides;
    return question;
}

static void deny_by_rules(const struct rule_request *question, struct arena *arena, struct judgement *judgement)
{
    const struct verdict *verdict = &judgement->verdict;
    CLEANUP(buffer_free) struct buffer rule = {0};
    judgement->attempt.is_quiet = verdict->is_quiet;
    if (verdict->reason == REASON_DENY_RULE) {
        deny(judgement, verdict->reason, arena_printf(arena, "the policy denies '%s'", verdict->rule),
             "remove or narrow that deny rule");
    } else if (verdict->reason == REASON_MALFORMED) {
        deny(judgement, verdict->reason, SPAN("the path or a method override cannot be read"), NULL);
    } else if (decide_suggest(question, &rule)) {
        deny(judgement, verdict->reason, SPAN("no rule of the policy allows it"), NULL);
        judgement->attempt.suggest = arena_copy(arena, buffer_view(&rule));
    } else {
        deny(judgement, verdict->reason, SPAN("no rule can allow it"), NULL);
    }
}

static void deny_by_keys(const struct policy *policy, const struct keyring_finding *finding,
                         struct judgement *judgement)
{
    static const char *const fixes[] = {
        [REASON_OUT_OF_SCOPE] = "leave the key out of this request, or add the request to the credential's scope",
        [REASON_FOREIGN_CREDENTIAL] =
            "send the task's own placeholder, or name the request under the credential's foreign",
    };
    judgement->attempt.credential = policy->credentials[finding->credential].name;
    deny(judgement, finding->reason, span_view_string(finding->explanation), fixes[finding->reason]);
}

static const char *join_names(const struct policy *policy, uint64_t credentials, struct arena *arena)
{
    const char *names = NULL;
    for (; credentials; credentials &= credentials - 1) {
        const char *name = policy->credentials[__builtin_ctzll(credentials)].name;
        names = names ? arena_printf(arena, "%s,%s", names, name).ptr : name;
    }
    return names;
}

void judge_request(const struct client *client, const struct http_head *head, struct arena *arena,
                   struct judgement *out)
{
    const struct proxy *proxy = client->proxy;
    judge_describe(client, head, out);
    if (!check_names(client, head, arena, out))
        return;

    struct rule_request question = make_question(client, head, arena);
    out->verdict = decide_request(proxy->policy, &question);
    out->attempt.rule = out->verdict.rule;
    struct keyring_finding finding = keyring_examine(proxy->keyring, &out->verdict, head, arena);
    if (out->verdict.reason && (!finding.reason || out->verdict.reason < finding.reason)) {
        deny_by_rules(&question, arena, out);
    } else if (finding.reason) {
        deny_by_keys(proxy->policy, &finding, out);
    } else {
        out->credentials = finding.used;
        out->attempt.credential = join_names(proxy->policy, finding.used, arena);
    }
}

void judge_charge(struct proxy *proxy, struct arena *arena, struct judgement *judgement)
{
    struct limit_hit hit;
    if (!judgement->credentials || limits_charge(proxy->limits, judgement->credentials, clock_steady_us(), &hit))
        return;
    const struct policy_credential *credential = &proxy->policy->credentials[hit.credential];
    judgement->attempt.credential = credential->name;
    judgement->retry_after_seconds = hit.retry_after_seconds;
    deny(judgement, REASON_RATE,
         arena_printf(arena, "the credential '%s' is limited to %ju/%s", credential->name,
                      (uintmax_t)credential->rate.count, units_period_name(&credential->rate)),
         "wait as Retry-After says, or raise the credential's rate");
}
