#include "gateway/net/corporate_proxy.h"

#include "base/encoding.h"

static struct span basic_authorization(struct span login, struct arena *arena)
{
    CLEANUP(buffer_wipe) struct buffer decoded = {0};
    CLEANUP(buffer_wipe) struct buffer value = {0};
    percent_decode(&decoded, login);
    if (!span_has_byte(login, ':'))
        buffer_append_byte(&decoded, ':');
    buffer_append_string(&value, "Basic ");
    base64_encode(&value, buffer_view(&decoded));
    return arena_copy(arena, buffer_view(&value));
}

bool corporate_proxy_parse(struct span url, struct span bypass, struct arena *arena, struct corporate_proxy *out,
                           struct error *error)
{
    static const char fix[] =
        "write http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, in upstream.proxy or HTTPS_PROXY";
    *out = (struct corporate_proxy){.bypass = arena_copy(arena, bypass)};
    url = span_trim(url);
    if (span_starts_with_nocase(url, SPAN("http://")))
        url = span_skip(url, strlen("http://"));
    if (span_contains(url, SPAN("://")))
        return error_set(error, fix, "only http:// proxies are supported upstream");

    const char *at = url.len ? memrchr(url.ptr, '@', url.len) : NULL;
    if (at) {
        out->authorization = basic_authorization(span_first(url, at - url.ptr), arena);
        url = span_skip(url, at - url.ptr + 1);
    }
    if (!host_parse_authority(span_first(url, span_find_byte(url, '/')), &out->host, &out->port, error))
        return error_set(error, fix, "the upstream proxy's host or port is not valid");
    out->port = out->port ? out->port : 80;
    return true;
}

static bool entry_covers(struct span entry, const struct host *host, uint16_t port)
{
    struct address_range range;
    if (span_equal(entry, SPAN("*")))
        return true;
    if (address_range_parse(entry, &range))
        return host->is_address && address_range_contains(&range, &host->address);

    span_drop_prefix(&entry, SPAN("*"));
    span_drop_prefix(&entry, SPAN("."));
    struct host named;
    uint16_t named_port;
    if (!host_parse_authority(entry, &named, &named_port, &(struct error){0}) || (named_port && named_port != port))
        return false;
    return host_equal(host, &named) || (!host->is_address && span_ends_with(host_view(host), host_view(&named)) &&
                                        host->text[host->len - named.len - 1] == '.');
}

bool corporate_proxy_is_bypassed(const struct corporate_proxy *proxy, const struct host *host, uint16_t port)
{
    if (host_is_loopback(host))
        return true;
    for (struct span list = proxy->bypass, words; span_next(&list, ',', &words);)
        for (struct span entry; span_next(&words, ' ', &entry);)
            if (entry_covers(span_trim(entry), host, port))
                return true;
    return false;
}
