#include "sandbox-shim/network/links.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <stdio.h>

enum { INDEX_STEP = 1000 };

/* Once a tunnel's module is loaded, every namespace has its device, which sends through that same namespace. */
static const char *const stock_tunnels[] = {"tunl0",   "sit0",    "gre0",    "gretap0", "erspan0",
                                            "ip_vti0", "ip6tnl0", "ip6gre0", "ip6_vti0"};

struct search {
    bool (*fits)(const struct link *link, const void *clue);
    const void *clue;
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

static int find_index(const struct nlmsghdr *message, size_t header_size, uint16_t type)
{
    const struct nlattr *attribute = find_attribute(message, header_size, type);
    return attribute ? (int)mnl_attr_get_u32(attribute) : 0;
}

static int consider_link(const struct nlmsghdr *message, void *context)
{
    const struct search *search = context;
    const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
    struct link link = {.index = header->ifi_index,
                        .flags = header->ifi_flags,
                        .peer = find_index(message, sizeof *header, IFLA_LINK),
                        .is_peer_elsewhere = find_attribute(message, sizeof *header, IFLA_LINK_NETNSID) != NULL,
                        .master = find_index(message, sizeof *header, IFLA_MASTER)};
    snprintf(link.name, sizeof link.name, "%s", mnl_attr_get_str(find_attribute(message, sizeof *header, IFLA_IFNAME)));
    if (search->fits(&link, search->clue))
        *search->found = link;
    return MNL_CB_OK;
}

static bool find_link(struct mnl_socket *socket, struct search search)
{
    *search.found = (struct link){0};
    return netlink_dump(socket, RTM_GETLINK, sizeof(struct ifinfomsg), consider_link, &search);
}

static bool has_name(const struct link *link, const void *name)
{
    return strcmp(link->name, name) == 0;
}

bool links_find(struct mnl_socket *socket, const char *name, struct link *out)
{
    return find_link(socket, (struct search){has_name, name, out});
}

static bool is_way_out(const struct link *link, UNUSED const void *clue)
{
    bool is_idle = !(link->flags & IFF_UP) && !link->is_peer_elsewhere;
    return !(link->flags & IFF_LOOPBACK) &&
           !(is_idle && span_is_among(span_view_string(link->name), stock_tunnels, COUNT(stock_tunnels)));
}

bool links_find_way_out(struct mnl_socket *socket, struct link *out)
{
    return find_link(socket, (struct search){is_way_out, NULL, out});
}

static bool names_as_peer(const struct link *link, const struct link *other)
{
    return link->peer == other->index && !link->is_peer_elsewhere;
}

/* The ends of a veth name each other. */
static bool is_child(const struct link *link, const void *parent)
{
    return names_as_peer(link, parent) && !names_as_peer(parent, link);
}

bool links_find_child(struct mnl_socket *socket, const struct link *parent, struct link *out)
{
    return find_link(socket, (struct search){is_child, parent, out});
}

struct router_search {
    const struct link *link;
    bool is_found;
};

static void consider_hop(struct router_search *search, int index)
{
    search->is_found |= index && (index == search->link->index || index == search->link->master);
}

static int consider_route(const struct nlmsghdr *message, void *context)
{
    size_t header_size = sizeof(struct rtmsg);
    if (find_attribute(message, header_size, RTA_GATEWAY) || find_attribute(message, header_size, RTA_VIA))
        consider_hop(context, find_index(message, header_size, RTA_OIF));
    const struct nlattr *hops = find_attribute(message, header_size, RTA_MULTIPATH);
    for (size_t offset = 0; hops && offset < mnl_attr_get_payload_len(hops);) {
        const struct rtnexthop *hop = (const void *)((const char *)mnl_attr_get_payload(hops) + offset);
        consider_hop(context, hop->rtnh_ifindex);
        offset += RTNH_ALIGN(hop->rtnh_len);
    }
    return MNL_CB_OK;
}

bool links_has_router(struct mnl_socket *socket, const struct link *link, bool *out)
{
    struct router_search search = {.link = link};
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
