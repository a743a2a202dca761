/* Rules and policy files. One more deny rule never allows more, and a suggested rule allows what it was made for. */
#include "rules/abridge.h"
#include "rules/question.h"
#include "rules/review.h"
#include "rules/succession.h"
#include "tests/fuzz/fuzz.h"

#define ASK "POST a.test/b/c?d=1\nDELETE *.test/B/**\n"

/* A request, a rule and then the file. */
const struct seed fuzz_seeds[] = {
    {"rules",
     ACCEPTED(
         "WS http://[::1]:80/a%2f..\nGET,HEAD tcp://10.0.0.0/8:1\n\xef\xbb\xbfmode: observe\r\n"
         "allow: [a.test, 'GET,WS http://*.b\xc3\xbc.test:81/a*/**', 'tcp://localhost:5', 'passthrough://p.test']\n"
         "deny: [{rule: a.test/x, quiet: true, query: {d: [1]}}]\nask: POST a.test/b/*\n")},
    {"conditions",
     ACCEPTED(ASK "allow:\n- rule: a.test\n  rate: 6/min\n  budget: {requests: 1, upload: 1M, tokens: 2k}\n"
                  "  json: {'a[].b': ['!c*'], d: absent}\n  mcp: {tools: a}\n  git: {push: '**', delete: true}\n"
                  "  graphql: {operations: query, repository: a/b}\nguards: [{rule: a.test, json: {e: absent}}]\n")},
    {"keys",
     ACCEPTED(ASK
              "credentials:\n  a: {secret: {env: A}, header: [X-A], query: k, always: 'B {secret}', scope: a.test,\n"
              "      foreign: a.test/f, optional: true, placeholder: jwt}\n"
              "  b: {secret: {command: [b], json: /b, ttl: 1h}, env: B, scope: b.test}\n")},
    {"kinds_of_key", ACCEPTED(ASK "credentials:\n  a: {scope: a.test, aws: {credential-process: [p], services: s3}}\n"
                                  "  b: {scope: b.test, env: B, oauth2: {token-url: 'https://t.test', client-id: i,\n"
                                  "      client-secret: {file: s}, scopes: [a]}}\n")},
    {"a_sandbox",
     ACCEPTED(ASK "sandbox: {mounts: ['.:rw', '~/a:/b:scratch'], env: [A=1, B], memory: 4G, cpus: 0.5, pids: 64,\n"
                  "  timeout: 1h, publish: ['80:81'], tools: [a], home: h, hide: ['*.a', '!b'], protect: [c],\n"
                  "  addresses: 28.0.0.0/16, files: [{path: ~/a, text: b, once: true}]}\n")},
    {"the_rest",
     ACCEPTED(ASK "upstream: {ca: [a], dns: ['192.0.2.1:53'], hosts: {a.test: 192.0.2.2}, private: [10.0.0.0/8],\n"
                  "  proxy: 'http://p:1'}\nalerts: [{webhook: 'https://h.test/a'}, {command: [a]}]\n"
                  "stop-on: [out-of-scope]\ntests: [{request: a.test, expect: deny}]\naudit: {max-size: 1G}\n")},
    {"a_path_that_ends_like_a_range", ACCEPTED("[::]/1]\n")},
    {"a_preset", ACCEPTED("pypi.org/simple\npypi.org\nuse: [pypi]\n")},
    {"an_unknown_key", REFUSED(ASK "alow: &a [*a]\n---\n")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

static struct policy *load(struct span text, const char *flag, const char *rule)
{
    struct policy_setting setting = {flag, rule};
    struct policy *policy = NULL;
    struct error error = {0};
    bool is_loaded = policy_load(&(struct policy_input){"a/b.yaml", text, &setting, flag != NULL}, &policy, &error);
    REQUIRE(is_loaded ? policy != NULL : !policy && error.cause[0]);
    return policy;
}

static bool allows(const struct policy *policy, const struct question *question)
{
    CLEANUP(arena_free) struct arena arena = {0};
    return policy && !question_explain(policy, question, &arena, &(struct rule_matches){0}, &(struct error){0}).reason;
}

static void check_suggestion(const struct question *question)
{
    CLEANUP(buffer_free) struct buffer rule = {0};
    if (!decide_suggest(&question->request, &rule))
        return;
    CLEANUP(policy_free) struct policy *policy = load(SPAN(""), "allow", buffer_view_string(&rule));
    REQUIRE(allows(policy, question));
}

/* What a gateway's client is shown of a policy loads, and allows no more. */
static void check_abridged(struct span text, const struct policy *policy, const struct question *question)
{
    CLEANUP(buffer_free) struct buffer shown = {0};
    REQUIRE(policy_abridge(&(struct policy_input){.path = "a/b.yaml", .text = text}, &shown, &(struct error){0}));
    CLEANUP(policy_free) struct policy *abridged = load(buffer_view(&shown), NULL, NULL);
    REQUIRE(abridged && (!allows(abridged, question) || allows(policy, question)));
}

bool fuzz_one(struct span input, UNUSED unsigned chance)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct span request = fuzz_take_line(&input);
    const char *rule = arena_copy(&arena, fuzz_take_line(&input)).ptr;
    CLEANUP(policy_free) struct policy *policy = load(input, NULL, NULL);
    struct question question;
    if (!policy || !question_parse(request, &arena, &question, &(struct error){0}))
        return false;
    check_suggestion(&question);
    check_abridged(input, policy, &question);
    review_policy(policy, &arena);
    REQUIRE(succession_check(policy, policy, &(struct error){0}));
    CLEANUP(policy_free) struct policy *narrower = load(input, "deny", rule);
    REQUIRE(!allows(narrower, &question) || allows(policy, &question));

    /* A deny rule is read at least as widely as the same text is when it allows. */
    CLEANUP(policy_free) struct policy *alone = load(SPAN(""), "allow", rule);
    REQUIRE(!allows(alone, &question) || !allows(narrower, &question));
    return true;
}
