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
                                          .port = client->port,
                                          .socket = client->socket}};
    if (head) {
        out->attempt.method = head->method;
        out->attempt.path = http_target_path(head->target);
        out->attempt.is_websocket = head->upgrade.len > 0;
    }
}

static void deny(struct judgement *judgement, enum reason reason, struct span detail, const char *fix)
{
    judgement->attempt.reason = reason;
    judgement->attempt.detail = detail;
    judgement->fix = fix;
}

static void deny_with_error(struct judgement *judgement, enum reason reason, const struct error *error,
                            struct arena *arena)
{
    deny(judgement, reason, arena_printf(arena, "%s", error->cause), arena_printf(arena, "%s", error->fix).ptr);
}

static void deny_name(struct judgement *judgement, const char *where, struct span claimed, struct arena *arena)
{
    judgement->attempt.claimed = arena_copy(arena, claimed);
    deny(judgement, REASON_NAME_MISMATCH,
         arena_printf(arena, "%s names %.*s, but the connection was made to %.*s, port %u", where, SPAN_ARG(claimed),
                      SPAN_ARG(judgement->attempt.host), judgement->attempt.port),
         "connect to the host by its own name");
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
    struct rule_request question = {
        .scheme = scheme_of(client),
        .host = memcpy(arena_alloc(arena, 1, sizeof client->host), &client->host, sizeof client->host),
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

/* Comes before the terms and the keys are checked, so that those still hold. What no rule could allow stays denied. */
static void observe(const struct policy *policy, const struct rule_request *question, struct judgement *judgement)
{
    CLEANUP(buffer_free) struct buffer rule = {0};
    judgement->attempt.is_observed = judgement->verdict.reason == REASON_NOT_ALLOWED &&
                                     decide_is_observed(policy, question->host, question->port) &&
                                     decide_suggest(question, &rule);
    if (judgement->attempt.is_observed)
        judgement->verdict.reason = REASON_NONE;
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

/* A request that a person may approve is first held to all else, as if it were allowed. */
static struct verdict decide_pending_approval(const struct policy *policy, const struct rule_request *question,
                                              bool *needs_approval)
{
    struct verdict verdict = decide_request(policy, question);
    *needs_approval = verdict.reason == REASON_NOT_APPROVED;
    if (*needs_approval)
        verdict.reason = REASON_NONE;
    return verdict;
}

void judge_request(const struct client *client, const struct http_head *head, struct arena *arena,
                   struct judgement *out)
{
    const struct proxy *proxy = client->proxy;
    judge_describe(client, head, out);
    if (!check_names(client, head, arena, out))
        return;
    if (proxy->has_ended) {
        deny(out, REASON_NOT_ALLOWED, SPAN("the task has ended"), NULL);
        return;
    }

    struct rule_request question = out->question = make_question(client, head, arena);
    out->verdict = decide_pending_approval(proxy->policy, &question, &out->needs_approval);
    observe(proxy->policy, &question, out);
    struct error unmet;
    bool meets_terms = decide_terms(proxy->policy, &question, arena, &out->verdict, &out->matches, &unmet);
    out->attempt.rule = out->verdict.rule;
    out->inspection = (struct inspection){head, &out->matches, .arena = arena};
    struct keyring_finding finding = keyring_examine(proxy->keyring, &out->verdict, head, arena);
    if (out->verdict.reason && (!finding.reason || out->verdict.reason < finding.reason)) {
        if (meets_terms)
            deny_by_rules(&question, arena, out);
        else
            deny_with_error(out, out->verdict.reason, &unmet, arena);
    } else if (finding.reason) {
        deny_by_keys(proxy->policy, &finding, out);
    } else {
        out->credentials = finding.used;
        out->claim = finding.claim;
        out->signer = finding.signer;
        out->attempt.credential = join_names(proxy->policy, finding.used, arena);
    }
}

enum reason judge_again(const struct proxy *proxy, const struct judgement *judgement, const struct http_head *unsent,
                        struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const struct rule_request *question = &judgement->question;
    struct verdict verdict = decide_pending_approval(proxy->policy, question, &(bool){false});
    if (verdict.reason == REASON_NOT_ALLOWED && decide_is_observed(proxy->policy, question->host, question->port))
        verdict.reason = REASON_NONE;
    UNUSED bool meets_terms = decide_terms(proxy->policy, question, &arena, &verdict, &(struct rule_matches){0}, error);
    error_set(error, NULL, "the policy has changed, and no longer allows it");
    if (verdict.reason)
        return verdict.reason;
    if (judgement->credentials & ~verdict.in_scope)
        return REASON_OUT_OF_SCOPE;
    return unsent ? keyring_examine(proxy->keyring, &verdict, unsent, &arena).reason : REASON_NONE;
}

enum inspect_status judge_body(struct judgement *judgement, struct span body, bool is_whole)
{
    struct inspection *inspection = &judgement->inspection;
    if (judgement->attempt.reason || !judgement->matches.count)
        return judgement->attempt.reason ? INSPECT_UNMET : INSPECT_MET;
    struct error error;
    enum inspect_status status = inspect(inspection, body, is_whole, &error);
    judgement->attempt.tool = inspection->tools;
    if (status == INSPECT_UNMET) {
        judgement->attempt.rule = inspection->unmet->text;
        deny_with_error(judgement, REASON_NOT_ALLOWED, &error, inspection->arena);
    }
    return status;
}

uint64_t judge_weigh_fields(const struct http_fields *fields)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < fields->count; i++)
        bytes += fields->items[i].name.len + fields->items[i].value.len + strlen(": \r\n");
    return bytes;
}

void judge_blame_limit(const struct limit_hit *hit, struct judgement *judgement)
{
    judgement->attempt.credential = hit->credential ? hit->credential : judgement->attempt.credential;
    judgement->attempt.rule = hit->rule ? hit->rule : judgement->attempt.rule;
    judgement->retry_after_seconds = hit->retry_after_seconds;
}

void judge_deny_by_limit(const struct limit_hit *hit, struct arena *arena, struct judgement *judgement)
{
    judge_blame_limit(hit, judgement);
    deny_with_error(judgement, hit->reason, &hit->error, arena);
}

void judge_charge(struct proxy *proxy, const struct http_head *head, const struct upload *upload,
                  struct judgement *judgement)
{
    struct arena *arena = &upload->from->arena;
    if (!judgement->attempt.reason)
        judgement->charge = limits_find(proxy->limits, judgement->credentials, &judgement->matches);
    if (!judgement->charge.count)
        return;
    /* A budget may run out after the client's connection has gone. */
    judgement->attempt.host = arena_copy(arena, judgement->attempt.host);

    struct limit_hit hit;
    uint64_t held_bytes = buffer_size(&upload->held);
    uint64_t known_bytes = head->method.len + head->target.len + judge_weigh_fields(&head->fields) + held_bytes +
                           judge_weigh_fields(&upload->trailers);
    uint64_t promised_bytes = head->body == HTTP_BODY_SIZED ? head->body_bytes - held_bytes : 0;
    if (judgement->charge.counts_tokens && head->upgrade.len) {
        deny(judgement, REASON_NOT_ALLOWED, SPAN("a WebSocket's messages are not read, and a token budget applies"),
             "use plain requests");
    } else if (!charge_admit(&judgement->charge, known_bytes, promised_bytes, clock_steady_us(), &hit)) {
        judge_deny_by_limit(&hit, arena, judgement);
    }
}
