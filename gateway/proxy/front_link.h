/* Listens to the task's front, be that a shim, the keeper at a door or a gateway's client: serves the sockets that it
 * hands over, and records what it reports. */
#pragma once

#include "gateway/proxy/proxy.h"

/* Breaks the loop when the front's channel closes. */
void front_link_listen(struct proxy *proxy, const struct proxy_start *start, struct arena *arena);

/* Blocks until the front has gone, and meanwhile only records the packets that it has yet to report. */
void front_link_await_end(struct proxy *proxy);
