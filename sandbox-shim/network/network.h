/* The sandbox's network: only `lo`, on which every address is local, and the sockets that the proxy serves there. */
#pragma once

#include "base/sandbox_events.h"

enum network_kind {
    NETWORK_SANDBOX,
    NETWORK_CONTAINER, /* another has made it, and an earlier gateway may have wired it */
    NETWORK_SEGMENT,   /* the workload is not within it, but beyond its one interface */
};

/* The addresses and the port that steering needs to know. */
struct network {
    enum network_kind kind;
    struct address own;              /* the source of what the workload sends over IPv4 */
    struct address door_v4, door_v6; /* where the transparent listeners are */
    bool has_ipv6;
    struct address gateway; /* on a segment: our address there, and its subnet's size */
    unsigned prefix_bits;
};

/* Unassigned, so that no server of the workload wants it. */
enum { NETWORK_DOOR_PORT = 4, NETWORK_DNS_PORT = 53, NETWORK_LOOPBACK_INDEX = 1 };

struct address network_name_server(const struct address_range *addresses);

/* These work on this process's namespace, and need the host's /proc. */
struct network network_plan(const struct address_range *addresses, enum network_kind kind);
MUST_USE bool network_wire(const struct network *network, struct error *error);

/* Both of those, for a sandbox. `gid` is the workload's. */
MUST_USE bool network_start(const struct address_range *addresses, gid_t gid, struct network *out, struct error *error);

/* Brings a segment's interface up, and makes the others in its subnet the only addresses that are not local. Sets
 * errno. */
MUST_USE bool network_add_subnet(const struct network *network, int interface);

/* Opens the sockets and sends them to the proxy, keeping none. Sets errno. */
MUST_USE bool network_hand_over(const struct network *network, const uint16_t *localhost_ports, size_t count, int proxy,
                                struct error *error);

/* A non-blocking connection to a server on the sandbox's loopback, IPv4 or IPv6; -1 if there is none. */
MUST_USE int network_connect_inside(uint16_t port);
