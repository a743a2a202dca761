/* Writes the rule that would allow a refused request. */
#include "rules/decide.h"

#include "rules/method.h"

enum { SUGGESTED_PATH_MAX_BYTES = 256 };

/* Whether the path, put in a rule as it stands, would mean itself and nothing more. */
static bool is_literal(struct span path)
{
    for (size_t i = 0; i < path.len; i++)
        if (path.ptr[i] <= ' ' || path.ptr[i] > '~' || path.ptr[i] == '*')
            return false;
    return span_starts_with(path, SPAN("/")) && path.len <= SUGGESTED_PATH_MAX_BYTES;
}

static void append_rule(struct buffer *out, const struct rule_request *request, uint32_t methods, struct span path)
{
    if (methods && !(methods & METHOD_OTHER)) {
        methods_append(out, methods);
        buffer_append_byte(out, ' ');
    }
    if (request->scheme != SCHEME_HTTPS)
        buffer_printf(out, "%s://", scheme_name(request->scheme));
    /* After a bare address, a path such as /24 would read as a range. */
    bool looks_like_range = request->host->is_address && path.len > 1 && ascii_is_digit(path.ptr[1]);
    bool needs_port = looks_like_range || request->port != scheme_default_port(request->scheme);
    host_append_authority(out, request->host, needs_port ? request->port : 0);
    buffer_append(out, path);
}

static bool append_if_valid(struct buffer *out, const struct rule_request *request, uint32_t methods, struct span path)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    struct rule rule;
    struct error error;
    append_rule(&text, request, methods, path);
    if (!rule_parse(buffer_view(&text), RULE_ALLOW, &arena, &rule, &error))
        return false;
    buffer_append(out, buffer_view(&text));
    return true;
}

bool decide_suggest(const struct rule_request *request, struct buffer *out)
{
    if (scheme_is_relayed(request->scheme) || !request->method.len)
        return append_if_valid(out, request, 0, SPAN(""));
    uint32_t methods =
        methods_of_request(request->method, request->overrides, request->override_count, request->is_websocket);
    if (methods & METHODS_NEVER_FORWARDED || span_has_byte(request->target, '#'))
        return false;
    struct span path = span_first(request->target, span_find_byte(request->target, '?'));
    return (is_literal(path) && append_if_valid(out, request, methods, path)) ||
           append_if_valid(out, request, methods, SPAN(""));
}
