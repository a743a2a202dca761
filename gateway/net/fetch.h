/* One request to a server, as a leg that can be written to at once: it queues what it is given until the pool has a
 * connection, and starts over on another where that is safe. */
#pragma once

#include "gateway/net/pool.h"

/* Sends `head`, which must last until the leg is closed. Follow it with the data and the end. */
struct leg *fetch_start(struct pool *pool, const struct origin *origin, const struct http_head *head,
                        const struct leg_listener *listener, void *owner);
