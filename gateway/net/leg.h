/* One side of one HTTP exchange: a message comes in and another goes out, whatever protocol carries them.
 *
 * No call here runs a listener's callback. Those come only from the loop, and may make any call here. */
#pragma once

#include "base/address.h"
#include "gateway/http/message.h"
#include "gateway/net/stream.h"

enum leg_fault {
    LEG_BROKEN,          /* the connection or the stream ended early */
    LEG_MALFORMED,       /* what came in broke the protocol; a client can still be answered */
    LEG_STALE,           /* a reused connection ended before any of the response */
    LEG_UNPROCESSED,     /* the server says that it did not act on the request */
    LEG_PRIVATE_ADDRESS, /* the server's name leads to an address that may not be dialled */
};

struct leg_failure {
    enum leg_fault fault;
    enum ending ending;
    const struct error *error;
    const struct http_head *head; /* what could be read of a malformed one, or NULL */
};

/* What comes in: any interim heads, the head, data, the end. After a switch of protocols, the data of both messages
 * is the new protocol's bytes, and a request that asks for a switch has no other end. */
struct leg_listener {
    /* `head` and `trailers` may be changed. A request's head lasts until the leg is closed. */
    void (*head)(void *owner, struct http_head *head);
    void (*data)(void *owner, struct span bytes);
    void (*end)(void *owner, struct http_fields *trailers);

    /* A leg that was full has room again. */
    void (*drained)(void *owner);

    /* Possible at any time, also after the end. The owner must then close the leg. */
    void (*failed)(void *owner, const struct leg_failure *failure);
};

struct leg {
    const struct leg_ops *ops;
    const struct leg_listener *listener;
    void *owner;
    struct arena arena;            /* freed with the leg */
    const struct address *address; /* the server's, once a request has a connection; else NULL */
    bool is_http2;
};

struct leg_ops {
    /* A request's head must last until the leg is closed. All else is copied. */
    void (*send_head)(struct leg *leg, const struct http_head *head);

    /* Takes all the bytes. Returns false if the leg is now full: the sender should stop until `drained`. */
    bool (*send_data)(struct leg *leg, struct span bytes);

    void (*send_end)(struct leg *leg, const struct http_fields *trailers);

    /* A paused leg gives no data and no end. */
    void (*set_paused)(struct leg *leg, bool is_paused);

    /* A message that was sent to its end is still delivered. One that was not is cut so that the peer can tell;
     * where only the way that the connection ends can show that, it ends as `cut` says. */
    void (*close)(struct leg *leg, enum ending cut);
};

static inline void leg_listen(struct leg *leg, const struct leg_listener *listener, void *owner)
{
    leg->listener = listener;
    leg->owner = owner;
}

static inline void leg_send_head(struct leg *leg, const struct http_head *head)
{
    leg->ops->send_head(leg, head);
}

static inline bool leg_send_data(struct leg *leg, struct span bytes)
{
    return bytes.len == 0 || leg->ops->send_data(leg, bytes);
}

/* `trailers` may be NULL. */
static inline void leg_send_end(struct leg *leg, const struct http_fields *trailers)
{
    leg->ops->send_end(leg, trailers ? trailers : &(struct http_fields){0});
}

static inline void leg_set_paused(struct leg *leg, bool is_paused)
{
    leg->ops->set_paused(leg, is_paused);
}

/* Accepts NULL, and leaves NULL. */
static inline void leg_close(struct leg **leg, enum ending cut)
{
    struct leg *closing = *leg;
    *leg = NULL;
    if (closing)
        closing->ops->close(closing, cut);
}
