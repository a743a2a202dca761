/* Holds the connections to the control API, and bounds them so that no peer can crowd out another. */
#pragma once

#include <sys/queue.h>

#include "gateway/net/leg.h"

enum standing {
    STANDING_NONE,     /* is hung up on */
    STANDING_STRANGER, /* may yet show a token; the first to go when there are many */
    STANDING_KNOWN,
};

struct visitor {
    int fd;
    bool is_local; /* it came through a Unix socket */

    struct acceptor *acceptor;
    struct crowd *crowd; /* NULL once it has been thrown out, or exempted */
    struct event *first_byte;
    TAILQ_ENTRY(visitor) in_crowd;
    LIST_ENTRY(visitor) in_acceptor;
};

struct acceptor_host {
    /* For a connection to a Unix socket. One over TCP starts as a stranger. */
    enum standing (*greet)(void *context, int listener, int connection);

    /* The host must listen to `leg`. The visitor lasts as long as that is open. */
    void (*request)(void *context, struct visitor *visitor, struct leg *leg);

    /* The visitor has sent a parcel, whose first byte no HTTP method has, and none of it has been read. The host must
     * dismiss it: at once if it is a stranger, and otherwise at the latest when its socket closes. */
    void (*parcel)(void *context, struct visitor *visitor);
    void *context;
};

struct acceptor *acceptor_new(struct loop *loop, const struct acceptor_host *host);

/* Takes a listening socket. One for TCP needs `acceptor_set_tls`. */
void acceptor_listen(struct acceptor *acceptor, int fd, bool is_local);

/* For new connections. `context` may be NULL, and the acceptor takes a reference of its own. */
void acceptor_set_tls(struct acceptor *acceptor, SSL_CTX *context);

/* Counts a visitor that has proved who it is among the known. False if its peer has too many connections. */
MUST_USE bool visitor_admit(struct visitor *visitor);

/* Counts it no more, since its host bounds such visitors in another way. */
void visitor_exempt(struct visitor *visitor);

/* Its socket if that has a peer with credentials, and otherwise -1. */
static inline int visitor_local_fd(const struct visitor *visitor)
{
    return visitor->is_local ? visitor->fd : -1;
}

/* Closes its socket. Accepts NULL, and leaves NULL. */
void visitor_dismiss(struct visitor **visitor);

/* Runs the loop, briefly, to send the last answers. Accepts NULL, and leaves NULL. */
void acceptor_close(struct acceptor **acceptor);
