/* One TCP connection from the workload: finds out what it speaks, records it, and hands it to what serves that. */
#pragma once

#include "gateway/proxy/proxy.h"

/* What a connection says about the requests on it. */
struct client {
    struct proxy *proxy;
    struct host host; /* the name that was looked up, or the address */
    uint16_t port;
    bool is_tls;
    struct host server_name; /* from TLS; empty if there was none */
    struct sender_socket socket;
    struct account account;
};

/* Takes a connection that the sandbox steered here, whose local address is where it was meant to go. `context` is the
 * proxy. */
void client_accept(void *context, int fd, const union endpoint *peer);

/* Whether `name`, from TLS or HTTP, means the host that the client connected to. */
bool client_agrees(const struct client *client, const struct host *name);
