/* The door for clients that know of the gateway: they use it as their proxy, or as the start of a base URL.
 *
 * Anybody may connect, so a connection is a stranger until its first request has shown the task's token. A stranger
 * leaves no record, and has little time and memory. */
#pragma once

#include "base/sandbox_events.h"
#include "gateway/proxy/proxy.h"

struct door {
    struct proxy *proxy;
    struct secret *token;
    struct host host; /* by which clients know it */
    uint16_t port;
    SSL_CTX *tls;                     /* NULL if the listener has none */
    TAILQ_HEAD(, stranger) strangers; /* the oldest first */
    size_t stranger_count;
};

/* Takes the listener, and sets `proxy->door`. */
MUST_USE bool door_open(struct proxy *proxy, const struct sandbox_door *settings, struct error *error);

/* Masks the token in a head, so that it reaches no server and no record. Either may be NULL. */
void door_hide_token(const struct door *door, const struct http_head *head);
