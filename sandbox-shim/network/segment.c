#include "sandbox-shim/network/segment.h"

#include <sched.h>
#include <unistd.h>

#include "sandbox-shim/setting.h"

struct setting {
    const char *path, *value;
};

/* A fresh namespace may take its settings from the host's. */
static const struct setting ipv4_settings[] = {
    {"/proc/sys/net/ipv4/ip_forward", "0"},
    /* Every address is local here, but on the wire the gateway claims only its own. */
    {"/proc/sys/net/ipv4/conf/all/arp_ignore", "1"},
    {"/proc/sys/net/ipv4/conf/default/arp_ignore", "1"},
    {"/proc/sys/net/ipv4/conf/all/arp_announce", "2"},
    /* A guest that is not told of a rejection waits. */
    {"/proc/sys/net/ipv4/icmp_ratelimit", "0"},
};

/* The interface gets no IPv6 address. It takes such packets in only so that they can be put on record. */
static const struct setting ipv6_settings[] = {
    {"/proc/sys/net/ipv6/conf/all/forwarding", "0"},
    {"/proc/sys/net/ipv6/conf/default/addr_gen_mode", "1"},
    {"/proc/sys/net/ipv6/conf/default/accept_ra", "0"},
    {"/proc/sys/net/ipv6/conf/default/disable_ipv6", "0"},
};

static bool apply(const struct setting *settings, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!setting_write(settings[i].path, settings[i].value, error))
            return false;
    return true;
}

static bool find_interface(const char *interface, struct segment *out, struct error *error)
{
    bool has_router = false;
    struct link child;
    out->origin = netlink_open(NETLINK_ROUTE);
    if (!out->origin || !links_find(out->origin, interface, &out->link) ||
        !links_has_router(out->origin, &out->link, &has_router) || !links_find_child(out->origin, &out->link, &child))
        return error_set_errno(error, NULL, "cannot list the interfaces");
    if (!out->link.index)
        return error_set(error, "`ip link` lists them", "there is no interface called %s", interface);
    if (child.index)
        return error_set(error, "delete that one, or name an interface that carries no other",
                         "%s is stacked on %s, so the guests could reach this machine", child.name, interface);
    return !has_router ||
           error_set(error,
                     "name the interface that leads to the guests, or take it out of those routes or that bridge",
                     "this machine reaches a router through %s, and would lose it", interface);
}

bool segment_prepare(const char *interface, struct segment *out, struct error *error)
{
    if (!find_interface(interface, out, error))
        return false;
    if (unshare(CLONE_NEWNET) != 0)
        return error_set_errno(error, "run this as root", "cannot make a network namespace for %s", interface);
    return apply(ipv4_settings, COUNT(ipv4_settings), error) &&
           (access(ipv6_settings[0].path, F_OK) != 0 || apply(ipv6_settings, COUNT(ipv6_settings), error));
}

bool segment_connect(struct segment *segment, const struct network *network, int namespace, struct error *error)
{
    const char *name = segment->link.name;
    if (!links_move(segment->origin, &segment->link, namespace))
        return error_set_errno(error, "name a veth, a tap or a wired interface; for a bridge, plug a veth into it",
                               "cannot move %s into a namespace of its own", name);
    segment_close(segment);
    return network_add_subnet(network, (int)if_nametoindex(name)) ||
           error_set_errno(error, NULL, "cannot set up %s", name);
}

void segment_close(struct segment *segment)
{
    netlink_close(&segment->origin);
}
