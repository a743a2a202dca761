#include "gateway/proxy/judge.h"

#include "gateway/proxy/overrides.h"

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

void judge_deny(struct judgement *judgement, enum reason reason, struct span detail, const char *fix)
{
    judgement->attempt.reason = reason;
    judgement->attempt.detail = detail;
    judgement->fix = fix;
}

void judge_deny_with_error(struct judgement *judgement, enum reason reason, const struct error *error,
                           struct arena *arena)
{
    judge_deny(judgement, reason, arena_printf(arena, "%s", error->cause), arena_printf(arena, "%s", error->fix).ptr);
}

static void deny_name(struct judgement *judgement, const char *where, struct span claimed, struct arena *arena)
{
    judgement->attempt.claimed = arena_copy(arena, claimed);
    judge_deny(judgement, REASON_NAME_MISMATCH,
               arena_printf(arena, "%s names %.*s, but the connection was made to %.*s, port %u", where,
                            SPAN_ARG(claimed), SPAN_ARG(judgement->attempt.host), judgement->attempt.port),
               "connect to the host by its own name");
}

static bool check_authority(const struct client *client, const char *where, struct span authority, struct arena *arena,
                            struct judgement *judgement)
{
    struct host host;
    uint16_t port;
    struct error error;
    if (!host_parse_authority(authority, &host, &port, &error))
        judge_deny(judgement, REASON_MALFORMED, arena_printf(arena, "in %s, %s", where, error.cause), NULL);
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
        judge_deny(judgement, REASON_MALFORMED, SPAN("the target's scheme is not that of the connection"), NULL);
    else if (client->other_name)
        deny_name(judgement, "the TLS hello", host_view(client->other_name), arena);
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
    question.overrides = overrides_find_methods(&head->fields, arena, &question.override_count);
    return question;
}

static void deny_by_rules(const struct rule_request *question, struct arena *arena, struct judgement *judgement)
{
    const struct verdict *verdict = &judgement->verdict;
    CLEANUP(buffer_free) struct buffer rule = {0};
    judgement->attempt.is_quiet = verdict->is_quiet;
    if (verdict->reason == REASON_DENY_RULE) {
        judge_deny(judgement, verdict->reason, arena_printf(arena, "the policy denies '%s'", verdict->rule),
                   "remove or narrow that deny rule");
    } else if (verdict->reason == REASON_MALFORMED) {
        judge_deny(judgement, verdict->reason, SPAN("the path or a method override cannot be read"), NULL);
    } else if (decide_suggest(question, &rule)) {
        judge_deny(judgement, verdict->reason, SPAN("no rule of the policy allows it"), NULL);
        judgement->attempt.suggest = arena_copy(arena, buffer_view(&rule));
    } else {
        judge_deny(judgement, verdict->reason, SPAN("no rule can allow it"), NULL);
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
            "send the placeholder, alone or after a word such as Bearer, or list the request under `foreign`",
    };
    judgement->attempt.credential = policy->credentials[finding->credential].name;
    judge_deny(judgement, finding->reason, span_view_string(finding->explanation), fixes[finding->reason]);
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
        judge_deny(out, REASON_NOT_ALLOWED, SPAN("the task has ended"), NULL);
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
            judge_deny_with_error(out, out->verdict.reason, &unmet, arena);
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
        judge_deny_with_error(judgement, REASON_NOT_ALLOWED, &error, inspection->arena);
    }
    return status;
}
