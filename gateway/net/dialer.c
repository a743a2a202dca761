#include "gateway/net/dialer.h"

static void pin_hosts(struct dialer *dialer, const struct upstream_names *names, struct arena *arena)
{
    for (size_t i = 0; i < names->host_count; i++) {
        const struct pinned_host *pinned = &names->hosts[i];
        struct address_list *list = arena_alloc(arena, 1, sizeof *list);
        for (; list->count < pinned->address_count && list->count < ADDRESS_LIST_MAX; list->count++)
            list->items[list->count] = pinned->addresses[list->count];
        map_put(&dialer->pinned, host_view(&pinned->host), list);
    }
}

static bool set_corporate_proxy(struct dialer *dialer, const struct upstream_access *access, struct arena *arena,
                                struct error *error)
{
    if (access->proxy.len == 0)
        return true;
    struct corporate_proxy *proxy = arena_alloc(arena, 1, sizeof *proxy);
    dialer->proxy = proxy;
    return corporate_proxy_parse(access->proxy, access->no_proxy, arena, proxy, error);
}

bool dialer_set_up(struct dialer *dialer, const struct upstream_names *names, const struct upstream_access *access,
                   enum roots_loading loading, struct arena *arena, struct error *error)
{
    dialer->trust = arena_alloc(arena, 1, sizeof *dialer->trust);
    if (!set_corporate_proxy(dialer, access, arena, error) ||
        !resolver_new(dialer->loop, names->dns, names->dns_count, &dialer->resolver, error) ||
        !roots_load(access->extra_roots, loading, &dialer->trust->roots, error))
        return false;
    dialer->private_ranges = names->private_ranges;
    dialer->private_range_count = names->private_range_count;
    pin_hosts(dialer, names, arena);
    return true;
}
