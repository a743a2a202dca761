#include "gateway/proxy/base_url.h"

#include "rules/rule.h"

/* To a client all sites under the root are one origin, so it would take its key along on a redirect to any of them.
 * This segment, which is no host's name, marks where it would have left the key behind. */
#define FOREIGN_MARK "/-"

/* Some clients merge the two slashes when they join URLs. */
static bool drop_scheme(struct span *text, struct span scheme)
{
    if (!span_starts_with_nocase(*text, scheme))
        return false;
    *text = span_skip(*text, scheme.len);
    span_drop_prefix(text, SPAN("/"));
    return true;
}

/* Takes "[SCHEME://]HOST[:PORT]" off the front. Without a scheme, `is_tls` stays as it is. */
static bool take_origin(struct span *text, struct span *authority, struct base_url *out, struct error *error)
{
    if (drop_scheme(text, SPAN("http:/")))
        out->is_tls = false;
    else if (drop_scheme(text, SPAN("https:/")))
        out->is_tls = true;
    *authority =
        span_first(span_first(http_target_path(*text), span_find_byte(*text, '/')), span_find_byte(*text, '#'));
    *text = span_skip(*text, authority->len);
    if (!host_parse_authority(*authority, &out->host, &out->port, error))
        return false;
    out->port = out->port ? out->port : scheme_default_port(out->is_tls ? SCHEME_HTTPS : SCHEME_HTTP);
    return true;
}

bool base_url_enter(struct span root, struct span rest, struct http_head *request, struct arena *arena,
                    struct base_url *out, struct error *error)
{
    *out = (struct base_url){.root = root, .is_tls = true};
    out->is_foreign = span_starts_with(rest, SPAN(FOREIGN_MARK "/"));
    struct span path = span_skip(rest, out->is_foreign ? strlen(FOREIGN_MARK) : 0), authority = {0};
    while (span_starts_with(path, SPAN("/")))
        path = span_skip(path, 1);
    if (!take_origin(&path, &authority, out, error)) {
        error_set_fix(error, "write $LYCHGATE_URL/HOST/PATH, or $LYCHGATE_URL/http://HOST:PORT/PATH");
        return error_wrap(error, "the base URL names no server");
    }
    out->site = span_first(rest, rest.len - path.len);
    request->target = span_starts_with(path, SPAN("/")) ? path : arena_printf(arena, "/%.*s", SPAN_ARG(path));
    request->scheme = request->authority = SPAN("");
    http_fields_set(&request->fields, arena, SPAN("Host"), authority);
    if (out->is_foreign) {
        http_fields_remove(&request->fields, SPAN("Authorization"));
        http_fields_remove(&request->fields, SPAN("Cookie"));
    }
    return true;
}

static struct span under_site(const struct base_url *base, struct span path, struct arena *arena)
{
    return arena_printf(arena, "%.*s%.*s%.*s", SPAN_ARG(base->root), SPAN_ARG(base->site), SPAN_ARG(path));
}

/* A relative path needs no change, and another scheme's URL can have none. */
static struct span relocate(const struct base_url *base, struct span location, struct arena *arena)
{
    struct span path = location, authority;
    bool has_origin = span_drop_prefix(&path, SPAN("//")) || span_starts_with_nocase(path, SPAN("http://")) ||
                      span_starts_with_nocase(path, SPAN("https://"));
    if (!has_origin)
        return span_starts_with(path, SPAN("/")) ? under_site(base, path, arena) : location;
    struct base_url next = {.is_tls = base->is_tls};
    if (take_origin(&path, &authority, &next, &(struct error){0}) && next.is_tls == base->is_tls &&
        next.port == base->port && host_equal(&next.host, &base->host))
        return under_site(base, path, arena);
    return arena_printf(arena, "%.*s" FOREIGN_MARK "/%s%.*s%.*s", SPAN_ARG(base->root), next.is_tls ? "" : "http://",
                        SPAN_ARG(authority), SPAN_ARG(path));
}

/* The last `Path` counts (RFC 6265, section 5.3). Without it, one server's cookie would go to every other. */
static struct span confine_cookie(const struct base_url *base, struct span cookie, struct arena *arena)
{
    struct span address = span_skip(base->root, span_find(base->root, SPAN("//")) + 2);
    return arena_printf(arena, "%.*s; Path=%.*s%.*s", SPAN_ARG(cookie),
                        SPAN_ARG(span_skip(address, span_find_byte(address, '/'))), SPAN_ARG(base->site));
}

void base_url_adapt_response(const struct base_url *base, struct http_fields *fields, struct arena *arena)
{
    for (size_t i = 0; i < fields->count; i++) {
        struct http_field *field = &fields->items[i];
        if (span_equal_nocase(field->name, SPAN("Location")))
            field->value = relocate(base, field->value, arena);
        else if (span_equal_nocase(field->name, SPAN("Set-Cookie")))
            field->value = confine_cookie(base, field->value, arena);
    }
}
