/* The one way to an upstream server: resolve, check the addresses, connect, and verify its certificate. */
#pragma once

#include "base/map.h"
#include "gateway/net/corporate_proxy.h"
#include "gateway/net/leg.h"
#include "gateway/net/resolver.h"

/* The context is made when it is first needed, which keeps it out of a task's start. */
struct dialer_trust {
    X509_STORE *roots;
    SSL_CTX *context;
};

/* How servers are reached. Its maker owns the members, which outlive every dial. */
struct dialer {
    struct loop *loop;
    struct resolver *resolver;
    struct dialer_trust *trust;
    struct map pinned;                          /* from a name to its `struct address_list`, which needs no check */
    const struct address_range *private_ranges; /* where names may lead, besides the public internet */
    size_t private_range_count;
    const struct corporate_proxy *proxy; /* or NULL */
};

enum dial_layer {
    DIAL_BYTES,     /* a plain connection, tunnelled if there is a corporate proxy */
    DIAL_FORWARDED, /* for plain HTTP: as above, but if there is a corporate proxy, to that itself */
    DIAL_TLS_HTTP1,
    DIAL_TLS_HTTP, /* HTTP/2 or HTTP/1.1, as the server likes */
};

struct destination {
    struct host host; /* an address is dialled unchecked, since only a rule that spells it allows it */
    uint16_t port;
    enum dial_layer layer;
    bool may_resolve_remotely; /* a corporate proxy may be given the name even if it does not resolve here */
    SSL_CTX *tls;              /* one with a client certificate, or NULL for the dialer's */
};

struct dial_listener {
    /* The owner must listen to `stream`. `address` is the server's, or the corporate proxy's. */
    void (*connected)(void *owner, struct stream *stream, const struct address *address);
    void (*failed)(void *owner, const struct leg_failure *failure);
};

struct dial;

/* One of the callbacks comes from the loop, and the dial is gone after it. A TLS session in `*session`, which may be
 * NULL, is resumed, and later ones are stored there for as long as the connection lasts. */
struct dial *dial_start(const struct dialer *dialer, const struct destination *destination, SSL_SESSION **session,
                        const struct dial_listener *listener, void *owner);

/* Only before a callback. Accepts NULL, and leaves NULL. */
void dial_cancel(struct dial **dial);

/* For servers that want no client certificate. Borrowed. */
SSL_CTX *dialer_tls(const struct dialer *dialer);

/* The corporate proxy that stands before the destination, or NULL. */
const struct corporate_proxy *dialer_proxy_for(const struct dialer *dialer, const struct destination *destination);

/* Gives the addresses that need no lookup and no check, since the user has named them. */
MUST_USE bool dialer_find_named(const struct dialer *dialer, const struct host *host, struct address_list *out);
