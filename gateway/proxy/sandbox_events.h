/* Listens to the shim: serves the sockets that it hands over, and records what it reports. */
#pragma once

#include "gateway/proxy/proxy.h"

/* Breaks the loop when the shim's channel closes. */
void sandbox_events_listen(struct proxy *proxy, const struct proxy_start *start, struct arena *arena);

/* Blocks until the shim has gone, and meanwhile only records the packets that it has yet to report. */
void sandbox_events_await_end(struct proxy *proxy);
