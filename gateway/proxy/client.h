/* One connection to a host, by any door: finds out what it speaks, records it, and hands it to what serves that. */
#pragma once

#include "gateway/proxy/proxy.h"

/* What a connection says about the requests on it. A request that names its own server has one of these to itself. */
struct client {
    struct proxy *proxy;
    struct host host; /* the name that was looked up or asked for, or the address */
    uint16_t port;
    bool is_tls;
    struct host *other_name; /* in the TLS hello, if that does not agree with `host`; else NULL */
    struct sender_socket socket;
    struct account account;
    const struct base_url *base; /* if the request came under one */
};

/* A loopback host gets the spelling that the policy has for that port. */
struct client client_make(struct proxy *proxy, const struct host *host, uint16_t port);

/* Takes the stream, whose input from here on is meant for the client's host. `client` is copied. */
void client_serve(const struct client *client, struct stream *stream);

/* Whether `name`, from TLS or HTTP, means the host that the client connected to. */
bool client_agrees(const struct client *client, const struct host *name);

/* The server for one of its requests, and how to speak to it. `credentials` are those that the request uses. */
struct origin client_origin(const struct client *client, const struct http_head *request, bool is_http2,
                            uint64_t credentials);
