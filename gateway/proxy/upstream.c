#include "gateway/proxy/upstream.h"

#include "certs/roots.h"
#include "gateway/net/tls_context.h"
#include "gateway/proxy/confine.h"

static void pin_hosts(struct dialer *dialer, const struct policy_upstream *settings, struct arena *arena)
{
    for (size_t i = 0; i < settings->host_count; i++) {
        const struct pinned_host *pinned = &settings->hosts[i];
        struct address_list *list = arena_alloc(arena, 1, sizeof *list);
        for (; list->count < pinned->address_count && list->count < ADDRESS_LIST_MAX; list->count++)
            list->items[list->count] = pinned->addresses[list->count];
        map_put(&dialer->pinned, host_view(&pinned->host), list);
    }
}

static bool set_corporate_proxy(struct dialer *dialer, const struct proxy_start *start, struct arena *arena,
                                struct error *error)
{
    if (start->upstream_proxy.len == 0)
        return true;
    struct corporate_proxy *proxy = arena_alloc(arena, 1, sizeof *proxy);
    dialer->proxy = proxy;
    return corporate_proxy_parse(start->upstream_proxy, start->no_proxy, arena, proxy, error);
}

bool upstream_set_up(struct proxy *proxy, const struct proxy_start *start, struct arena *arena, struct error *error)
{
    const struct policy_upstream *settings = &proxy->policy->upstream;
    struct dialer *dialer = &proxy->dialer;
    *dialer = (struct dialer){.loop = &proxy->loop,
                              .private_ranges = settings->private_ranges,
                              .private_range_count = settings->private_range_count};
    X509_STORE *roots;
    if (!set_corporate_proxy(dialer, start, arena, error) ||
        !resolver_new(&proxy->loop, settings->dns, settings->dns_count, &dialer->resolver, error) ||
        !roots_load(start->extra_roots, confine_allows_reading() ? ROOTS_ON_DEMAND : ROOTS_AT_ONCE, &roots, error))
        return false;
    dialer->tls = tls_client_context_new(roots);
    pin_hosts(dialer, settings, arena);
    proxy->pool = pool_new(dialer);
    return true;
}
