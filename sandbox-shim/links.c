#include "sandbox-shim/links.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <stdio.h>

enum { INDEX_STEP = 1000 };

/* Once a tunnel's module is loaded, every namespace has its device, which sends through that same namespace. */
static const char *const stock_tunnels[] = {"tunl0",   "sit0",    "gre0",    "gretap0", "erspan0",
                                            "ip_vti0", "ip6tnl0", "ip6gre0", "ip6_vti0"};

struct search {
    const char *name; /* NULL for any way out */
    struct link *found;
};

static const struct nlattr *find_attribute(const struct nlmsghdr *message, size_t header_size, uint16_t type)
{
    const struct nlattr *attribute;
    mnl_attr_for_each (attribute, message, header_size) {
        if (mnl_attr_get_type(attribute) == type)
            return attribute;
    }
    return NULL;
}

static bool is_way_out(const struct nlmsghdr *message, const char *name)
{
    const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
    bool is_idle = !(header->ifi_flags & IFF_UP) && !find_attribute(message, sizeof *header, IFLA_LINK_NETNSID);
    for (size_t i = 0; i < COUNT(stock_tunnels); i++)
        if (is_idle && strcmp(name, stock_tunnels[i]) == 0)
            return false;
    return !(header->ifi_flags & IFF_LOOPBACK);
}

static int consider_link(const struct nlmsghdr *message, void *context)
{
    const struct search *search = context;
    const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *peer = find_attribute(message, sizeof *header, IFLA_LINK);
    const char *name = mnl_attr_get_str(find_attribute(message, sizeof *header, IFLA_IFNAME));
    if (search->name ? strcmp(name, search->name) == 0 : is_way_out(message, name)) {
        *search->found = (struct link){.index = header->ifi_index, .peer = peer ? (int)mnl_attr_get_u32(peer) : 0};
        snprintf(search->found->name, sizeof search->found->name, "%s", name);
    }
    return MNL_CB_OK;
}

bool links_find(struct mnl_socket *socket, const char *name, struct link *out)
{
    *out = (struct link){0};
    return netlink_dump(socket, RTM_GETLINK, sizeof(struct ifinfomsg), consider_link, &(struct search){name, out});
}

bool links_find_way_out(struct mnl_socket *socket, struct link *out)
{
    return links_find(socket, NULL, out);
}

struct router_search {
    int index;
    bool is_found;
};

static int consider_route(const struct nlmsghdr *message, void *context)
{
    struct router_search *search = context;
    const struct nlattr *interface = find_attribute(message, sizeof(struct rtmsg), RTA_OIF);
    search->is_found |= interface && (int)mnl_attr_get_u32(interface) == search->index &&
                        find_attribute(message, sizeof(struct rtmsg), RTA_GATEWAY);
    return MNL_CB_OK;
}

bool links_has_router(struct mnl_socket *socket, const struct link *link, bool *out)
{
    struct router_search search = {.index = link->index};
    bool is_read = netlink_dump(socket, RTM_GETROUTE, sizeof(struct rtmsg), consider_route, &search);
    *out = search.is_found;
    return is_read;
}

bool links_move(struct mnl_socket *socket, const struct link *link, int namespace)
{
    struct netlink_batch batch = {0};
    struct ifinfomsg *header = netlink_add(&batch, RTM_SETLINK, 0, sizeof *header);
    header->ifi_index = link->index;
    mnl_attr_put_u32(batch.last, IFLA_NET_NS_FD, namespace);
    /* The kernel takes up to a second to notice the carrier of a veth whose ends have the same index. */
    if (link->index == link->peer)
        mnl_attr_put_u32(batch.last, IFLA_NEW_IFINDEX, link->index + INDEX_STEP);
    return netlink_send(socket, &batch);
}

struct mnl_socket *links_watch(void)
{
    struct mnl_socket *watch = netlink_open(NETLINK_ROUTE);
    if (watch && mnl_socket_bind(watch, RTMGRP_LINK, MNL_SOCKET_AUTOPID) < 0)
        netlink_close(&watch);
    return watch;
}

void links_drain(struct mnl_socket *watch)
{
    while (recv(mnl_socket_get_fd(watch), &(char){0}, 1, 0) >= 0 || errno == ENOBUFS) {
    }
}
