/* Takes an interface into a fresh network namespace, which then holds nothing else for its guests to reach. */
#pragma once

#include "sandbox-shim/network/links.h"
#include "sandbox-shim/network/network.h"

struct segment {
    struct mnl_socket *origin; /* of the namespace that the interface comes from */
    struct link link;
};

/* Finds the interface in this process's namespace, and then leaves that for a fresh one. */
MUST_USE bool segment_prepare(const char *interface, struct segment *out, struct error *error);

/* Moves the interface into `namespace`, the fresh one, and brings it up with the gateway's address. */
MUST_USE bool segment_connect(struct segment *segment, const struct network *network, int namespace,
                              struct error *error);

void segment_close(struct segment *segment);
