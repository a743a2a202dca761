/* Declares the keys under `upstream:`. */
#include "base/map.h"
#include "rules/keys.h"

enum { DNS_PORT = 53 };

static bool add_ca(struct loader *loader, const struct node *value, void *field)
{
    struct policy_upstream *upstream = field;
    struct span path;
    if (!loader_text(loader, value, &path))
        return false;
    *ARENA_PUSH(loader->arena, upstream->ca, upstream->ca_count) =
        (struct policy_path){loader_path(loader, path), loader_place(loader, value)};
    return true;
}

static bool add_resolver(struct loader *loader, const struct node *value, void *field)
{
    struct policy_upstream *upstream = field;
    struct span text;
    struct host host = {0};
    uint16_t port = 0;
    if (!loader_text(loader, value, &text))
        return false;
    if (!address_parse(text, &host.address) &&
        !(host_parse_authority(text, &host, &port, loader->error) && host.is_address))
        return loader_fail(loader, value, "write 192.0.2.53, \"192.0.2.53:5353\" or \"[2001:db8::53]:53\"",
                           "\"%s\" is not the address of a name server", text.ptr);
    *ARENA_PUSH(loader->arena, upstream->names.dns, upstream->names.dns_count) =
        endpoint_make(&host.address, port ? port : DNS_PORT);
    return true;
}

static bool add_pinned_address(struct loader *loader, const struct node *value, void *field)
{
    struct pinned_host *pin = field;
    struct span text;
    struct host host;
    if (!loader_text(loader, value, &text))
        return false;
    if (!host_parse(text, &host, loader->error) || !host.is_address)
        return loader_fail(loader, value, "write an address with no port, such as 192.0.2.7",
                           "\"%s\" is not an IP address", text.ptr);
    *ARENA_PUSH(loader->arena, pin->addresses, pin->address_count) = host.address;
    return true;
}

static bool parse_pin(struct loader *loader, const struct node *name, const struct node *value, struct pinned_host *pin)
{
    static const struct key addresses = {.parse = add_pinned_address, .is_list = true};
    static const char fix[] = "write api.example.com: 192.0.2.7";
    uint16_t port;
    if (!rule_parse_authority(span_trim(name->text), &pin->host, &port, loader->error))
        return loader_blame(loader, name);
    if (port || pin->host.is_address)
        return loader_fail(loader, name, fix, "only a name, with no port, can be pinned");
    return key_apply(loader, &addresses, value, pin) &&
           (pin->address_count || loader_fail(loader, name, fix, "%s has no address", pin->host.text));
}

static bool parse_pins(struct loader *loader, const struct node *value, void *field)
{
    struct policy_upstream *upstream = field;
    if (value->kind != NODE_MAP && value->kind != NODE_EMPTY)
        return loader_fail(loader, value, "write {api.example.com: 192.0.2.7}", "expected names and their addresses");
    CLEANUP(map_free) struct map names = {0};
    upstream->names.host_count = value->count / 2;
    upstream->names.hosts = arena_alloc(loader->arena, upstream->names.host_count, sizeof *upstream->names.hosts);
    for (size_t i = 0; i < upstream->names.host_count; i++) {
        struct pinned_host *pin = &upstream->names.hosts[i];
        if (!parse_pin(loader, value->items[2 * i], value->items[2 * i + 1], pin))
            return false;
        if (map_get(&names, host_view(&pin->host)))
            return loader_fail(loader, value->items[2 * i], "list its addresses under one spelling",
                               "%s is pinned twice", pin->host.text);
        map_put(&names, host_view(&pin->host), pin);
    }
    return true;
}

static bool add_private_range(struct loader *loader, const struct node *value, void *field)
{
    struct policy_upstream *upstream = field;
    struct span text;
    return loader_text(loader, value, &text) &&
           (address_range_parse(
                text, ARENA_PUSH(loader->arena, upstream->names.private_ranges, upstream->names.private_range_count)) ||
            loader_fail(loader, value, "write its first address and the prefix's length, such as 10.1.0.0/16",
                        "\"%s\" is not an address range", text.ptr));
}

/* No error repeats the URL, which may hold a password. */
static bool parse_proxy(struct loader *loader, const struct node *value, void *field)
{
    static const char fix[] = "write http://[USER:PASSWORD@]HOST[:PORT], or none";
    struct span url;
    struct host host;
    uint16_t port;
    if (!loader_text(loader, value, &url))
        return false;
    if (span_equal_nocase(url, SPAN("none"))) {
        *(const char **)field = "";
        return true;
    }
    if (!span_starts_with_nocase(url, SPAN("http://")))
        return loader_fail(loader, value, fix, "a proxy's URL starts with http://");
    url = span_skip(span_first(url, url.len - span_ends_with(url, SPAN("/"))), strlen("http://"));
    struct span authority = url, login;
    while (span_has_byte(authority, '@'))
        span_split(authority, '@', &login, &authority);
    if (!host_parse_authority(authority, &host, &port, loader->error))
        return loader_fail(loader, value, fix, "the proxy's URL has no valid host and port");
    *(const char **)field = arena_printf(loader->arena, "http://%.*s", SPAN_ARG(url)).ptr;
    return true;
}

static const struct key keys[] = {
    {"ca", add_ca, .is_list = true, .help = "PEM files of roots to trust besides the system's."},
    {"dns", add_resolver, .is_list = true, .help = "Name servers to use instead of the host's."},
    {"hosts", parse_pins, .help = "Fixed addresses for names, which may be private."},
    {"private", add_private_range, .is_list = true, .help = "Non-public ranges that names may resolve to."},
    {"proxy", parse_proxy, offsetof(struct policy_upstream, proxy), .help = "The corporate proxy's URL, or none."},
};

const struct section upstream_section = {"under upstream:", keys, COUNT(keys)};
