/* An HTTP connection of either version and either role, seen as a source of legs. */
#pragma once

#include "gateway/net/leg.h"

enum {
    CONNECTION_POOLED_MS = 60 * 1000, /* how long a connection to a server is kept with no request on it */
    CONNECTION_PROBE_MS = 5 * 1000,   /* how long a server without TLS has to show that it speaks HTTP/2 */
};

/* These may come from inside a call on one of the connection's legs. */
struct connection_listener {
    /* Set by a server, and only by a server. A request is arriving: the owner must listen to `leg`. */
    void (*request)(void *owner, struct leg *leg);

    /* For a client: `open_leg` may now succeed. */
    void (*available)(void *owner);

    /* The connection is gone, and its legs have been told. `error` is NULL after an ordinary end. */
    void (*closed)(void *owner, const struct error *error);
};

/* It frees itself after `closed`. */
struct connection {
    const struct connection_listener *listener;
    void *owner;

    /* For a client: starts an exchange, or returns NULL if there is no room for one. Send its head at once. */
    struct leg *(*open_leg)(struct connection *connection);
};

/* Both take `stream`. */
struct connection *http1_connection_new(struct stream *stream, const struct connection_listener *listener, void *owner);
struct connection *http2_connection_new(struct stream *stream, const struct connection_listener *listener, void *owner);
