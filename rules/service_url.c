#include "rules/service_url.h"

bool service_url_parse_any(struct span text, struct arena *arena, struct service_url *out, struct error *error)
{
    static const char fix[] = "write it as https://HOST[:PORT]/PATH";
    *out = (struct service_url){.text = arena_copy(arena, text).ptr};
    for (size_t i = 0; i < text.len; i++)
        if ((uint8_t)text.ptr[i] <= ' ' || text.ptr[i] == 0x7f || text.ptr[i] == '#')
            return error_set(error, fix, "the URL holds a space, a control character or a \"#\"");

    struct span name, rest;
    span_split(span_view_string(out->text), ':', &name, &rest);
    enum scheme scheme = scheme_from_name(name);
    if ((scheme != SCHEME_HTTPS && scheme != SCHEME_HTTP) || !span_drop_prefix(&rest, SPAN("//")))
        return error_set(error, fix, "the URL does not start with https://");
    struct span authority = span_first(rest, strcspn(rest.ptr, "/?")), target = span_skip(rest, authority.len);
    if (span_has_byte(authority, '@'))
        return error_set(error, fix, "the URL holds a login");
    if (!rule_parse_authority(authority, &out->host, &out->port, error))
        return false;
    out->is_tls = scheme == SCHEME_HTTPS;

    CLEANUP(buffer_free) struct buffer spelled = {0};
    host_append_authority(&spelled, &out->host, out->port);
    out->authority = arena_copy(arena, buffer_view(&spelled));
    out->port = out->port ? out->port : scheme_default_port(scheme);
    const char *root = span_starts_with(target, SPAN("/")) ? "" : "/";
    out->target = rule_encode_path(arena_printf(arena, "%s%.*s", root, SPAN_ARG(target)), arena);
    return true;
}

bool service_url_parse(struct span text, struct arena *arena, struct service_url *out, struct error *error)
{
    if (!service_url_parse_any(text, arena, out, error))
        return false;
    if (!out->is_tls && !host_is_loopback(&out->host))
        return error_set(error, "use https://, or http:// with localhost or a loopback address",
                         "a secret is sent only over TLS that lychgate has verified");
    return true;
}
