/* Accepts connections. When descriptors run out they wait in the kernel's queue, and none is reset. */
#pragma once

#include "base/address.h"
#include "base/error.h"
#include "gateway/net/loop.h"

/* Makes a non-blocking listening socket, or leaves -1. A `port` of 0 is replaced by a free one. */
MUST_USE bool listener_bind(const struct address *address, uint16_t *port, int *out, struct error *error);

/* Takes the listening socket. `accepted` gets each connection, non-blocking. */
struct listener *listener_start(struct loop *loop, int fd,
                                void (*accepted)(void *context, int fd, const union endpoint *peer), void *context);

/* Closes the socket. Not from within `accepted`. Accepts NULL, and leaves NULL. */
void listener_free(struct listener **listener);
