/* What the keeper and the shim say to each other when the shim only wires a network.
 *
 * The shim starts as in base/sandbox_link.h. The keeper sends ATTACH, and later GO with the files of
 * lychgate.internal, which the shim passes on to the proxy ahead of the sockets. It answers WORKS, with a descriptor of
 * the namespace, once traffic reaches the proxy, and passes the proxy's LOG_FULL back. It ends with FAILED, or with
 * DETACHED when the keeper shuts its side of the channel or the interface has gone. */
#pragma once

#include "base/sandbox_link.h"

#define ATTACHMENT_HOST "lychgate.internal"
/* The `rule` in the records of what that host answers, which no rule of the policy needs to allow. */
#define ATTACHMENT_RULE "attach"

struct attachment_spec {
    /* The network namespace that is to be wired, or else the one from which `interface` is to be taken. */
    int namespace;
    const char *interface;  /* "" for none */
    struct address address; /* the gateway's on the interface; IPv4 */
    unsigned prefix_bits;   /* of its subnet, out of 32 */

    /* As in `struct sandbox_spec`. */
    struct address_range addresses;
    const uint16_t *localhost_ports;
    size_t localhost_port_count;
    int proxy_channel;

    uint64_t log_max_bytes; /* for the record of that limit */
};

/* These work as those of base/sandbox_link.h do. */
void attachment_spec_pack(const struct attachment_spec *spec, struct parcel *parcel);
MUST_USE bool attachment_spec_unpack(struct parcel *parcel, struct arena *arena, struct attachment_spec *out);

/* The interface's subnet. */
struct address_range attachment_subnet(const struct address *address, unsigned prefix_bits);
