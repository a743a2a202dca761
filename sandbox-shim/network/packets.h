/* Serves the packet queue: tells the proxy of each packet that the proxy does not serve, and has it refused. */
#pragma once

#include "sandbox-shim/network/senders.h"
#include "sandbox-shim/network/steering.h"
#include "sandbox-shim/network/tally.h"

struct packets {
    struct mnl_socket *socket;
    int proxy;
    struct senders *senders; /* for the owner to set before it serves; NULL if they cannot be found */
    struct address door;
    uint32_t last_id;
    struct tally tally;
    uint64_t round_end_us; /* 0 between rounds */
};

/* Installs the steering rules too. The socket stays open until the process ends. Sets errno: EPERM if another process
 * has the queue. */
MUST_USE bool packets_start(const struct network *network, int proxy, struct packets *out, struct error *error);

/* Call `packets_serve` when `packets_fd` is readable, and after `packets_timeout_ms`, which is -1 for never. */
int packets_fd(const struct packets *packets);
int packets_timeout_ms(const struct packets *packets);
MUST_USE bool packets_serve(struct packets *packets, struct error *error);

/* Reports all that is not yet reported. For when the workload is gone. */
MUST_USE bool packets_finish(struct packets *packets, struct error *error);
