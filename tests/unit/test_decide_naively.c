/* Compares the compiled rules with a matcher that tries every rule under every reading, on seeded random policies. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/policy_text.h"

enum { POLICIES = 250, RULES = 10, REQUESTS = 40, WAYS = 48, TEXT_BYTES = 128 };

/* A rule or a request, in parts. What a rule leaves out is empty. */
struct parts {
    const char *method, *scheme, *host, *port;
    char path[TEXT_BYTES];
    char readings[WAYS][TEXT_BYTES];
    bool is_deny;
};

static void cut(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

static void decode(char *path)
{
    for (char *at = path; (at = strchr(at, '%')); at++)
        if (isxdigit(at[1]) && isxdigit(at[2])) {
            *at = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            cut(at + 1, at + 3);
        }
}

static void resolve_dots(char *path)
{
    for (char *at = path; (at = strstr(at, "/."));) {
        char *end = at + 1 + strcspn(at + 1, "/");
        bool is_parent = end - at == 3 && at[2] == '.';
        if (end - at != 2 && !is_parent) {
            at++;
            continue;
        }
        if (is_parent && at > path)
            at = memrchr(path, '/', at - path);
        cut(*end ? at : at + 1, end);
    }
}

static void read_path(struct parts *parts)
{
    for (int way = 0; way < WAYS; way++) {
        char *path = memcpy(parts->readings[way], parts->path, TEXT_BYTES), *at;
        for (int times = way / 16; times; times--)
            decode(path);
        while (way & 1 && (at = strchr(path, '\\')))
            *at = '/';
        while (way & 2 && (at = strchr(path, ';')))
            cut(at, at + strcspn(at, "/"));
        while (way & 4 && (at = strstr(path, "//")))
            cut(at, at + 1);
        if (way & 8)
            resolve_dots(path);
    }
}

static bool path_matches(const char *pattern, const char *path, bool is_wide)
{
    if (strncmp(pattern, "/**", 3) == 0 && (!*path || *path == '/')) {
        for (const char *at = path; *at; at++)
            if (*at == '/' && path_matches(pattern + 3, at, is_wide))
                return true;
        return !pattern[3];
    }
    bool is_lone_star = strncmp(pattern, "/*", 2) == 0 && (!pattern[2] || pattern[2] == '/');
    if (is_lone_star && !is_wide && *path && (!path[1] || path[1] == '/'))
        return false;
    if (*pattern == '*')
        return path_matches(pattern + 1, path, is_wide) ||
               (*path && *path != '/' && path_matches(pattern, path + 1, is_wide));
    bool is_same = is_wide ? tolower(*pattern) == tolower(*path) : *pattern == *path;
    return is_same && (!*path || path_matches(pattern + 1, path + 1, is_wide));
}

static const char *without_last_slash(const char *path, char room[static TEXT_BYTES])
{
    size_t length = strlen(path);
    snprintf(room, TEXT_BYTES, "%.*s", (int)length - (length > 1 && path[length - 1] == '/'), path);
    return room;
}

static bool matches(const struct parts *rule, const struct parts *request, int way)
{
    const char *scheme = *rule->scheme ? rule->scheme : rule->is_deny ? request->scheme : "https://";
    const char *usual_port = strcmp(scheme, "http://") == 0 ? ":80" : ":443";
    const char *port = *rule->port ? rule->port : rule->is_deny ? request->port : usual_port;
    bool method_matches = !*rule->method || strstr(rule->method, request->method) ||
                          (rule->is_deny && strstr(rule->method, "GET") && strcmp(request->method, "HEAD") == 0);
    bool host_matches = *rule->host == '*'
                            ? span_ends_with(span_view_string(request->host), span_view_string(rule->host + 1))
                            : strcmp(rule->host, request->host) == 0;
    if (!method_matches || !host_matches || strcmp(scheme, request->scheme) != 0 || strcmp(port, request->port) != 0)
        return false;
    const char *pattern = rule->readings[way], *path = request->readings[way];
    if (!rule->is_deny)
        return !*pattern || path_matches(pattern, path, false);
    return !*pattern || path_matches(without_last_slash(pattern, (char[TEXT_BYTES]){0}),
                                     without_last_slash(path, (char[TEXT_BYTES]){0}), true);
}

static enum reason decide_naively(const struct parts rules[static RULES], const struct parts *request)
{
    int allowed_ways = 0;
    for (int way = 0; way < WAYS; way++) {
        bool is_allowed = false;
        for (int i = 0; i < RULES; i++)
            if (matches(&rules[i], request, way)) {
                if (rules[i].is_deny)
                    return REASON_DENY_RULE;
                is_allowed = true;
            }
        allowed_ways += is_allowed;
    }
    return allowed_ways == WAYS ? REASON_NONE : REASON_NOT_ALLOWED;
}

static void make_path(unsigned *seed, bool is_rule, struct parts *parts)
{
    static const char *const plain[] = {"/a", "/a", "/b", "/A", "/ab", "/aba"};
    static const char *const odd[] = {"/",    "/.",    "/..",  "/%2E%2E", "/%252E.", "/a%2Fb",
                                      "/%61", "/..;x", "/a;b", "/a\\b",   "/..%5Ca", "/%3Ba"};
    static const char *const wild[] = {"/*",     "/*",    "/a*", "/*a", "/a*b*", "/*b*",
                                       "/*a*a*", "/*ab*", "/**", "/**", "/**"};
    size_t length = 0;
    for (int count = rand_r(seed) % 3 + !is_rule; count; count--) {
        int kind = rand_r(seed) % 6;
        const char *segment = kind == 0 ? PICK(seed, odd) : kind < 4 && is_rule ? PICK(seed, wild) : PICK(seed, plain);
        if (!strstr(parts->path, "**") || !strstr(segment, "**"))
            length += snprintf(parts->path + length, TEXT_BYTES - length, "%s", segment);
    }
    read_path(parts);
}

static void make_rule(unsigned *seed, struct parts *rule)
{
    static const char *const methods[] = {"", "", "", "GET", "POST", "HEAD,POST"};
    static const char *const schemes[] = {"", "", "", "https://", "http://"};
    static const char *const hosts[] = {"a.com", "x.a.com", "*.a.com", "*.com", "*"};
    static const char *const ports[] = {"", "", "", ":443", ":80"};
    *rule = (struct parts){.method = PICK(seed, methods), .is_deny = rand_r(seed) % 6 == 0};
    rule->scheme = PICK(seed, schemes);
    rule->host = PICK(seed, hosts);
    rule->port = PICK(seed, ports);
    make_path(seed, true, rule);
}

static void make_request(unsigned *seed, struct parts *request)
{
    static const char *const methods[] = {"GET", "HEAD", "POST"};
    static const char *const schemes[] = {"https://", "https://", "http://"};
    static const char *const hosts[] = {"a.com", "x.a.com", "y.x.a.com", "xa.com"};
    static const char *const ports[] = {":443", ":443", ":80"};
    *request = (struct parts){.method = PICK(seed, methods)};
    request->scheme = PICK(seed, schemes);
    request->host = PICK(seed, hosts);
    request->port = PICK(seed, ports);
    make_path(seed, false, request);
}

static const char *spell(const struct parts *parts, struct arena *arena)
{
    return arena_printf(arena, "%s %s%s%s%s", parts->method, parts->scheme, parts->host, parts->port, parts->path).ptr;
}

static void check_suggestion(const char *request, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer rule = {0};
    struct question question;
    assert_true(question_parse(span_view_string(request), arena, &question, &(struct error){0}));
    assert_true(decide_suggest(&question.request, &rule));
    struct policy_setting setting = {"allow", buffer_view_string(&rule)};
    CLEANUP(policy_free)
    struct policy *policy = load_input((struct policy_input){.settings = &setting, .setting_count = 1});
    assert_int_equal(ask(policy, request).reason, REASON_NONE);
}

static void compiled_rules_agree_with_the_naive_matcher(UNUSED void **state)
{
    size_t counts[REASON_NOT_ALLOWED + 1] = {0};
    for (unsigned number = 0; number < POLICIES; number++) {
        CLEANUP(arena_free) struct arena arena = {0};
        unsigned seed = number;
        struct parts rules[RULES], request;
        struct policy_setting settings[RULES];
        for (int i = 0; i < RULES; i++) {
            make_rule(&seed, &rules[i]);
            settings[i] = (struct policy_setting){rules[i].is_deny ? "deny" : "allow", spell(&rules[i], &arena)};
        }
        CLEANUP(policy_free)
        struct policy *policy = load_input((struct policy_input){.settings = settings, .setting_count = RULES});
        for (int i = 0; i < REQUESTS; i++) {
            make_request(&seed, &request);
            const char *text = spell(&request, &arena);
            enum reason expected = decide_naively(rules, &request);
            if (ask(policy, text).reason != expected)
                fail_msg("policy %u: %s should give \"%s\"", number, text, reason_name(expected));
            check_suggestion(text, &arena);
            counts[expected]++;
        }
    }
    /* Agreement would mean little if nearly every request had the same verdict. */
    assert_true(counts[REASON_NONE] > 1000 && counts[REASON_DENY_RULE] > 1000 && counts[REASON_NOT_ALLOWED] > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(compiled_rules_agree_with_the_naive_matcher)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
