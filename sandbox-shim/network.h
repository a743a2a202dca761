/* The sandbox's network: only `lo`, on which every address is local, and the sockets that the proxy serves there. */
#pragma once

#include "base/sandbox_events.h"

/* The addresses and the port that steering needs to know. */
struct network {
    struct address own;              /* the source of what the workload sends over IPv4 */
    struct address door_v4, door_v6; /* where the transparent listeners are */
    bool has_ipv6;
};

/* Unassigned, so that no server of the workload wants it. */
enum { NETWORK_DOOR_PORT = 4, NETWORK_DNS_PORT = 53 };

struct address network_name_server(const struct address_range *addresses);

/* Sets up the namespace. Needs the host's /proc. `gid` is the workload's. */
MUST_USE bool network_start(const struct address_range *addresses, gid_t gid, struct network *out, struct error *error);

/* Opens the sockets and sends them to the proxy, keeping none. */
MUST_USE bool network_hand_over(const struct network *network, const struct sandbox_spec *spec, struct error *error);

/* A non-blocking connection to a server on the sandbox's loopback, IPv4 or IPv6; -1 if there is none. */
MUST_USE int network_connect_inside(uint16_t port);
