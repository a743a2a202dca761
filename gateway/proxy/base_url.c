#include "gateway/proxy/base_url.h"

#include "base/encoding.h"
#include "rules/readings.h"
#include "rules/rule.h"

/* To a client all sites under the root are one origin, so it would take its key along on a redirect to any of them.
 * This segment, which is no host's name, marks where it would have left the key behind. */
#define FOREIGN_MARK "/-"

static struct span before_query(struct span reference)
{
    return span_first(http_target_path(reference), span_find_byte(reference, '#'));
}

/* Clients that join URLs double some, and merge others. */
static struct span skip_slashes(struct span text)
{
    while (span_starts_with(text, SPAN("/")))
        text = span_skip(text, 1);
    return text;
}

/* Takes "http:" or "https:" off the front. Without either, `is_tls` stays as it is. */
static bool take_scheme(struct span *text, bool *is_tls)
{
    struct span scheme, rest;
    if (!span_split(*text, ':', &scheme, &rest) ||
        !(span_equal_nocase(scheme, SPAN("http")) || span_equal_nocase(scheme, SPAN("https"))))
        return false;
    *is_tls = span_equal_nocase(scheme, SPAN("https"));
    *text = rest;
    return true;
}

/* Takes "HOST[:PORT]" off the front. */
static bool take_authority(struct span *text, struct span *authority, struct base_url *out, struct error *error)
{
    *authority = span_first(before_query(*text), span_find_byte(*text, '/'));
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
    path = skip_slashes(path);
    if (take_scheme(&path, &out->is_tls))
        path = skip_slashes(path);
    if (!take_authority(&path, &authority, out, error)) {
        error_set_fix(error, "write $LYCHGATE_URL/HOST/PATH, or $LYCHGATE_URL/http://HOST:PORT/PATH");
        return error_wrap(error, "the base URL names no server");
    }
    out->site = span_first(rest, rest.len - path.len);
    request->target = span_starts_with(path, SPAN("/")) ? path : arena_printf(arena, "/%.*s", SPAN_ARG(path));
    out->folder = http_target_path(request->target);
    while (!span_ends_with(out->folder, SPAN("/")))
        out->folder.len--;
    request->scheme = request->authority = SPAN("");
    http_fields_set(&request->fields, arena, SPAN("Host"), authority);
    if (out->is_foreign) {
        http_fields_remove(&request->fields, SPAN("Authorization"));
        http_fields_remove(&request->fields, SPAN("Cookie"));
    }
    return true;
}

/* A client would resolve dot segments in the whole URL, and so climb into another site with its key. They are resolved
 * here, and what only some clients take for a slash or for nothing is escaped. */
static struct span seal(struct span folder, struct span reference, struct arena *arena)
{
    struct span path = before_query(reference);
    CLEANUP(buffer_free) struct buffer plain = {0};
    if (!span_starts_with(path, SPAN("/")))
        buffer_append(&plain, folder);
    buffer_append(&plain, path);
    CLEANUP(buffer_free) struct buffer safe = {0};
    for (struct span rest = buffer_view(&plain); rest.len;) {
        bool is_dot = span_starts_with_nocase(rest, SPAN("%2e"));
        if (rest.ptr[0] == '\\' || rest.ptr[0] == '\t')
            percent_encode(&safe, span_first(rest, 1));
        else
            buffer_append_byte(&safe, is_dot ? '.' : rest.ptr[0]);
        rest = span_skip(rest, is_dot ? strlen("%2e") : 1);
    }
    char *room = arena_alloc(arena, buffer_size(&safe), 1);
    struct span resolved = {room, reading_resolve_dots(buffer_view(&safe), room)};
    return arena_printf(arena, "%.*s%.*s", SPAN_ARG(resolved), SPAN_ARG(span_skip(reference, path.len)));
}

static struct span under_site(const struct base_url *base, struct span path, struct arena *arena)
{
    return arena_printf(arena, "%.*s%.*s%.*s", SPAN_ARG(base->root), SPAN_ARG(base->site), SPAN_ARG(path));
}

/* `rest` is what follows the two slashes. An authority that is not valid is sealed as a part of the path. */
static struct span relocate_absolute(const struct base_url *base, bool is_tls, struct span rest, struct arena *arena)
{
    struct base_url next = {.is_tls = is_tls};
    struct span path = rest, authority;
    if (!take_authority(&path, &authority, &next, &(struct error){0}))
        return arena_printf(arena, "%.*s" FOREIGN_MARK "%s", SPAN_ARG(base->root), seal(SPAN("/"), rest, arena).ptr);
    path = seal(SPAN("/"), path, arena);
    if (is_tls == base->is_tls && next.port == base->port && host_equal(&next.host, &base->host))
        return under_site(base, path, arena);
    return arena_printf(arena, "%.*s" FOREIGN_MARK "/%s%.*s%.*s", SPAN_ARG(base->root), is_tls ? "" : "http://",
                        SPAN_ARG(authority), SPAN_ARG(path));
}

static bool has_scheme(struct span reference)
{
    size_t length = 0;
    while (length < reference.len &&
           (ascii_is_letter(reference.ptr[length]) ||
            (length && (ascii_is_digit(reference.ptr[length]) || span_has_byte(SPAN("+-."), reference.ptr[length])))))
        length++;
    return length && span_starts_with(span_skip(reference, length), SPAN(":"));
}

/* Another scheme's URL cannot lead through the gateway, and a lone query stays where it is. */
static struct span relocate(const struct base_url *base, struct span location, struct arena *arena)
{
    bool is_tls = base->is_tls;
    struct span rest = location;
    if (!before_query(location).len || (!take_scheme(&rest, &is_tls) && has_scheme(location)))
        return location;
    if (span_drop_prefix(&rest, SPAN("//")))
        return relocate_absolute(base, is_tls, rest, arena);
    return under_site(base, seal(base->folder, rest, arena), arena);
}

/* The server's own `Path` is put under its site, and not merely overruled: Python heeds the first. That path now does
 * the work of `Domain` and `Secure`, which a client would hold against the door's address. */
static struct span confine_cookie(const struct base_url *base, struct span cookie, struct arena *arena)
{
    struct span address = span_skip(base->root, span_find(base->root, SPAN("//")) + 2);
    struct span path = {0}, part, name, value;
    CLEANUP(buffer_free) struct buffer text = {0};
    span_split(cookie, ';', &part, &cookie);
    buffer_append(&text, part);
    while (span_next(&cookie, ';', &part)) {
        span_split(part, '=', &name, &value);
        name = span_trim(name);
        if (span_equal_nocase(name, SPAN("Path")))
            path = span_trim(value);
        else if (!span_equal_nocase(name, SPAN("Domain")) &&
                 !(span_equal_nocase(name, SPAN("Secure")) && !span_starts_with(base->root, SPAN("https"))))
            buffer_printf(&text, ";%.*s", SPAN_ARG(part));
    }
    if (!span_starts_with(path, SPAN("/")))
        path = span_first(span_first(base->folder, base->folder.len - 1), span_find_byte(base->folder, ';'));
    return arena_printf(arena, "%.*s; Path=%.*s%.*s%.*s", SPAN_ARG(buffer_view(&text)),
                        SPAN_ARG(span_skip(address, span_find_byte(address, '/'))), SPAN_ARG(base->site),
                        SPAN_ARG(path.len > 1 ? path : SPAN("")));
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
