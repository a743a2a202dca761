#include "rules/question.h"

#include "rules/method.h"

static const char question_fix[] = "write [METHOD] URL, such as POST https://example.com/v1/things";

static bool parse_method(struct span name, struct arena *arena, struct rule_request *request, struct error *error)
{
    char *capitals = arena_alloc(arena, name.len, 1);
    for (size_t i = 0; i < name.len; i++) {
        if (!ascii_is_letter(name.ptr[i]) && name.ptr[i] != '-')
            return error_set(error, question_fix, "\"%.*s\" is not an HTTP method", SPAN_ARG(name));
        capitals[i] = name.ptr[i] == '-' ? '-' : (char)(name.ptr[i] & ~0x20);
    }
    request->is_websocket = method_from_name(name) == METHOD_WS;
    request->method = name.len && !request->is_websocket ? (struct span){capitals, name.len} : SPAN("GET");
    return true;
}

static bool take_scheme(struct span *url, struct rule_request *request, struct error *error)
{
    struct span name = span_first(*url, span_find(*url, SPAN("://")));
    if (name.len == url->len || span_has_byte(name, '/'))
        return true;
    *url = span_skip(*url, name.len + strlen("://"));
    bool is_ws = span_equal_nocase(name, SPAN("ws")), is_wss = span_equal_nocase(name, SPAN("wss"));
    request->is_websocket |= is_ws || is_wss;
    request->scheme = is_ws ? SCHEME_HTTP : is_wss ? SCHEME_HTTPS : scheme_from_name(name);
    return request->scheme != SCHEME_ANY ||
           error_set(error, "use https, http, wss, ws, tcp or passthrough", "unknown scheme \"%.*s\"", SPAN_ARG(name));
}

static bool parse_url(struct span url, struct arena *arena, struct question *out, struct error *error)
{
    struct rule_request *request = &out->request;
    if (!take_scheme(&url, request, error))
        return false;
    struct span authority = span_first(url, strcspn(url.ptr, "/?#")), target = span_skip(url, authority.len);
    if (!rule_parse_authority(authority, &out->host, &request->port, error))
        return false;
    span_drop_prefix(&target, SPAN("/"));
    request->target = rule_encode_path(arena_printf(arena, "/%.*s", SPAN_ARG(target)), arena);
    request->port = request->port ? request->port : scheme_default_port(request->scheme);
    return request->port || error_set(error, "add one, as in tcp://db.example.com:5432", "tcp:// needs a port");
}

bool question_parse(struct span text, struct arena *arena, struct question *out, struct error *error)
{
    struct span method = {0}, url = arena_copy(arena, span_trim(text));
    if (span_has_byte(url, ' '))
        span_split(url, ' ', &method, &url);
    *out = (struct question){.request = {.scheme = SCHEME_HTTPS, .host = &out->host}};
    url = span_trim(url);
    if (span_has_byte(url, ' '))
        return error_set(error, question_fix, "\"%.*s\" has more than two words", SPAN_ARG(span_first(text, 200)));
    return (parse_method(method, arena, &out->request, error) && parse_url(url, arena, out, error)) ||
           error_wrap(error, "request \"%.*s\"", SPAN_ARG(span_first(text, 200)));
}

struct verdict question_explain(const struct policy *policy, const struct question *question, struct arena *arena,
                                struct rule_matches *matches, struct error *unmet)
{
    const struct rule_request *request = &question->request;
    struct verdict verdict;
    enum treatment treatment = decide_connection(policy, request->host, request->port, &verdict);
    if (treatment_relays(treatment, request->scheme)) {
        struct rule_request connection = {treatment == TREATMENT_TCP ? SCHEME_TCP : SCHEME_PASSTHROUGH, request->host,
                                          .port = request->port};
        *matches = decide_matches(policy, &connection, arena);
        return verdict;
    }
    verdict = decide_request(policy, request);
    UNUSED bool meets_terms = decide_terms(policy, request, arena, &verdict, matches, unmet);
    return verdict;
}
