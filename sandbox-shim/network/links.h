/* Asks the kernel about the interfaces of a network namespace, and changes them. */
#pragma once

#include <net/if.h>

#include "base/address.h"
#include "sandbox-shim/network/netlink.h"

struct link {
    int index; /* 0 if there is no such interface */
    unsigned flags;
    int peer;               /* the index of a veth's other end, say */
    bool is_peer_elsewhere; /* in another namespace, where indexes mean other interfaces */
    int master;             /* the bridge or bond of which it is a port, or 0 */
    char name[IF_NAMESIZE];
};

/* Each `socket` is a NETLINK_ROUTE one, of the namespace in question. All of these set errno on failure. */

MUST_USE bool links_find(struct mnl_socket *socket, const char *name, struct link *out);

/* Finds an interface by which packets could leave the namespace, now or once it is up. */
MUST_USE bool links_find_way_out(struct mnl_socket *socket, struct link *out);

/* Finds an interface that is stacked on `parent`, as a VLAN or a macvlan is. */
MUST_USE bool links_find_child(struct mnl_socket *socket, const struct link *parent, struct link *out);

/* Whether a route leads through the interface, or its master, to a router. */
MUST_USE bool links_has_router(struct mnl_socket *socket, const struct link *link, bool *out);

/* The interface arrives down and with no addresses. */
MUST_USE bool links_move(struct mnl_socket *socket, const struct link *link, int namespace);

/* A socket that is readable whenever an interface has come, gone or changed, until it is drained. NULL on failure. */
struct mnl_socket *links_watch(void);
void links_drain(struct mnl_socket *watch);
