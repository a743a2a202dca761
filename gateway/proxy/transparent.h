/* The door of a sandbox or an attached network, where a connection's local address tells where it was meant to go. */
#pragma once

#include "gateway/proxy/proxy.h"

/* For `listener_start`. `context` is the proxy. */
void transparent_accept(void *context, int fd, const union endpoint *peer);
