/* Keeps verified connections to servers, and finds each request a place on one. */
#pragma once

#include "gateway/net/dial.h"

/* Connections are shared only between requests to the same origin. */
struct origin {
    struct host host;
    uint16_t port;
    bool is_tls;
    bool may_resolve_remotely; /* as in `struct destination`; the same for all requests to one host */
    SSL_CTX *tls; /* likewise; so no connection or session that has shown a certificate serves a request without it */
    enum origin_protocol {
        ORIGIN_ANY_HTTP,    /* with TLS the server chooses; without, HTTP/1.1 */
        ORIGIN_UPGRADABLE,  /* HTTP/1.1, on a connection that can switch protocols */
        ORIGIN_PLAIN_HTTP2, /* without TLS: HTTP/2 if the server speaks it, else HTTP/1.1 */
    } protocol;
};

/* A place in the queue for a leg. The caller sets the callbacks, which never run inside `pool_wait`. */
struct pool_waiter {
    /* `proxy` is set if the leg leads to a corporate proxy, which is to forward the request. */
    void (*ready)(struct pool_waiter *waiter, struct leg *leg, const struct corporate_proxy *proxy);
    void (*failed)(struct pool_waiter *waiter, const struct leg_failure *failure);
    struct pool_server *server; /* NULL unless it is waiting */
    TAILQ_ENTRY(pool_waiter) in_server;
};

struct pool;

struct pool *pool_new(const struct dialer *dialer);

/* `origin` is borrowed for the call. */
void pool_wait(struct pool *pool, const struct origin *origin, struct pool_waiter *waiter);

/* Harmless if it is not waiting. */
void pool_cancel(struct pool_waiter *waiter);

/* Where its requests count the large bodies that they keep, in order to send them again. */
size_t *pool_kept_bytes(struct pool *pool);
