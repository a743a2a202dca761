/* Accepts connections. When descriptors run out they wait in the kernel's queue, and none is reset. */
#pragma once

#include "base/address.h"
#include "gateway/net/loop.h"

/* Takes the listening socket. `accepted` gets each connection, non-blocking. */
struct listener *listener_start(struct loop *loop, int fd,
                                void (*accepted)(void *context, int fd, const union endpoint *peer), void *context);

/* Closes the socket. Not from within `accepted`. Accepts NULL, and leaves NULL. */
void listener_free(struct listener **listener);
