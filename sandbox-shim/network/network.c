#include "sandbox-shim/network/network.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/attachment_link.h"
#include "base/file.h"
#include "sandbox-shim/network/netlink.h"
#include "sandbox-shim/obstacle.h"
#include "sandbox-shim/setting.h"

enum { LOOPBACK_ANSWER_MS = 10 };

static const char ipv6_switch[] = "/proc/sys/net/ipv6/conf/lo/disable_ipv6";
static const struct address loopback_v6 = {{[15] = 1}};
/* From RFC 6666's block for traffic that goes nowhere. */
static const struct address discard_v6 = {{[0] = 1, [15] = 1}};

struct address network_name_server(const struct address_range *addresses)
{
    return address_from_ipv4(address_to_ipv4(&addresses->first) + 1);
}

static void add_address_attribute(struct netlink_batch *batch, uint16_t type, const struct address *address)
{
    mnl_attr_put(batch->last, type, address_view(address).len, address_view(address).ptr);
}

/* What these add may be there already, from an earlier gateway. */
static struct rtmsg *add_route(struct netlink_batch *batch, int interface, const struct address *source)
{
    struct rtmsg *route = netlink_add(batch, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, sizeof *route);
    *route = (struct rtmsg){.rtm_family = address_is_ipv4(source) ? AF_INET : AF_INET6,
                            .rtm_table = RT_TABLE_LOCAL,
                            .rtm_protocol = RTPROT_STATIC,
                            .rtm_scope = interface == NETWORK_LOOPBACK_INDEX ? RT_SCOPE_HOST : RT_SCOPE_LINK,
                            .rtm_type = interface == NETWORK_LOOPBACK_INDEX ? RTN_LOCAL : RTN_UNICAST};
    mnl_attr_put_u32(batch->last, RTA_OIF, interface);
    add_address_attribute(batch, RTA_PREFSRC, source);
    return route;
}

static void bring_up(struct netlink_batch *batch, int interface, const struct address *own, unsigned prefix_bits)
{
    struct ifinfomsg *link = netlink_add(batch, RTM_NEWLINK, 0, sizeof *link);
    *link = (struct ifinfomsg){.ifi_index = interface, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    struct ifaddrmsg *address = netlink_add(batch, RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, sizeof *address);
    *address = (struct ifaddrmsg){.ifa_family = AF_INET, .ifa_prefixlen = prefix_bits, .ifa_index = interface};
    add_address_attribute(batch, IFA_LOCAL, own);
}

static bool send_changes(struct netlink_batch *batch)
{
    CLEANUP(netlink_close) struct mnl_socket *socket = netlink_open(NETLINK_ROUTE);
    return socket && netlink_send(socket, batch);
}

static bool configure_loopback(const struct network *network)
{
    struct netlink_batch batch = {0};
    /* With loopback addresses alone, getaddrinfo's AI_ADDRCONFIG would take IPv4 to be out of order. */
    bring_up(&batch, NETWORK_LOOPBACK_INDEX, &network->own, 32);
    add_route(&batch, NETWORK_LOOPBACK_INDEX, &network->own);
    if (network->has_ipv6)
        add_route(&batch, NETWORK_LOOPBACK_INDEX, &loopback_v6);
    return send_changes(&batch);
}

struct network network_plan(const struct address_range *addresses, enum network_kind kind)
{
    return (struct network){.kind = kind,
                            .own = addresses->first,
                            .door_v4 = network_name_server(addresses),
                            .door_v6 = discard_v6,
                            .has_ipv6 = access(ipv6_switch, F_OK) == 0};
}

bool network_wire(const struct network *network, struct error *error)
{
    /* So that the proxy's probes soon tell a closed socket from a half-closed one. */
    return setting_write("/proc/sys/net/ipv4/tcp_fin_timeout", "1", error) &&
           (!network->has_ipv6 || setting_write(ipv6_switch, "0", error)) &&
           (configure_loopback(network) || obstacle_explain(error, "cannot set up the sandbox's network"));
}

bool network_start(const struct address_range *addresses, gid_t gid, struct network *out, struct error *error)
{
    *out = network_plan(addresses, NETWORK_SANDBOX);
    char groups[32];
    snprintf(groups, sizeof groups, "%u %u", gid, gid);
    /* With no capability, the workload can still ping, and serve on a low port. */
    return setting_write("/proc/sys/net/ipv4/ping_group_range", groups, error) &&
           setting_write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", error) && network_wire(out, error);
}

bool network_add_subnet(const struct network *network, int interface)
{
    struct netlink_batch batch = {0};
    struct address_range subnet = attachment_subnet(&network->gateway, network->prefix_bits);
    bring_up(&batch, interface, &network->gateway, network->prefix_bits);
    /* The kernel's own route to the subnet is in a later table than the one that makes every address local. */
    add_route(&batch, interface, &network->gateway)->rtm_dst_len = network->prefix_bits;
    add_address_attribute(&batch, RTA_DST, &subnet.first);
    return send_changes(&batch);
}

static bool turn_on(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int)) == 0;
}

/* A transparent socket may take connections for, and answer from, any address. */
static int open_bound(int type, const struct address *address, uint16_t port)
{
    union endpoint endpoint = endpoint_make(address, port);
    bool is_ipv4 = address_is_ipv4(address);
    int level = is_ipv4 ? SOL_IP : SOL_IPV6;
    CLEANUP(fd_close) int fd = socket(endpoint.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool is_ready = fd >= 0 && turn_on(fd, level, is_ipv4 ? IP_TRANSPARENT : IPV6_TRANSPARENT) &&
                    (type != SOCK_DGRAM || turn_on(fd, level, is_ipv4 ? IP_PKTINFO : IPV6_RECVPKTINFO)) &&
                    (type != SOCK_STREAM || turn_on(fd, SOL_SOCKET, SO_REUSEADDR)) &&
                    bind(fd, &endpoint.any, endpoint_size(&endpoint)) == 0 &&
                    (type != SOCK_STREAM || listen(fd, INT_MAX) == 0);
    return is_ready ? fd_take(&fd) : -1;
}

static bool add_listener(struct sandbox_sockets *sockets, const struct address *address, uint16_t port)
{
    int fd = open_bound(SOCK_STREAM, address, port);
    sockets->listeners[sockets->listener_count++] = fd;
    return fd >= 0;
}

static bool open_sockets(const struct network *network, const uint16_t *localhost_ports, size_t count,
                         struct sandbox_sockets *out)
{
    struct address any = network->has_ipv6 ? (struct address){{0}} : address_from_ipv4(INADDR_ANY);
    struct address loopback_v4 = address_from_ipv4(INADDR_LOOPBACK);
    out->dns = open_bound(SOCK_DGRAM, &any, NETWORK_DNS_PORT);
    if (out->dns < 0 || !add_listener(out, &network->door_v4, NETWORK_DOOR_PORT) ||
        (network->has_ipv6 && !add_listener(out, &network->door_v6, NETWORK_DOOR_PORT)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!add_listener(out, &loopback_v4, localhost_ports[i]) ||
            (network->has_ipv6 && !add_listener(out, &loopback_v6, localhost_ports[i])))
            return false;
    return true;
}

static void close_sockets(struct sandbox_sockets *sockets)
{
    fd_close(&sockets->dns);
    for (size_t i = 0; i < sockets->listener_count; i++)
        fd_close(&sockets->listeners[i]);
}

bool network_hand_over(const struct network *network, const uint16_t *localhost_ports, size_t count, int proxy,
                       struct error *error)
{
    assert(count <= SANDBOX_MAX_LOCALHOST_PORTS);
    CLEANUP(close_sockets) struct sandbox_sockets sockets = {.dns = -1};
    if (!open_sockets(network, localhost_ports, count, &sockets))
        return obstacle_explain(error, "cannot open the proxy's sockets in the sandbox");
    CLEANUP(parcel_free) struct parcel parcel = {0};
    sandbox_sockets_pack(&sockets, &parcel);
    return parcel_send(proxy, &parcel, error);
}

int network_connect_inside(uint16_t port)
{
    const struct address addresses[] = {address_from_ipv4(INADDR_LOOPBACK), loopback_v6};
    for (size_t i = 0; i < COUNT(addresses); i++) {
        union endpoint endpoint = endpoint_make(&addresses[i], port);
        CLEANUP(fd_close) int fd = socket(endpoint.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        struct pollfd outcome = {.fd = fd, .events = POLLOUT};
        /* A refusal comes at once. A busy server is left to accept in its own time. */
        if (fd >= 0 && (connect(fd, &endpoint.any, endpoint_size(&endpoint)) == 0 || errno == EINPROGRESS) &&
            poll(&outcome, 1, LOOPBACK_ANSWER_MS) >= 0 && !(outcome.revents & POLLERR))
            return fd_take(&fd);
    }
    return -1;
}
