/* Relays two connections' bytes as they are. Each direction ends on its own, and a reset is passed on as one. */
#pragma once

#include "gateway/proxy/proxy.h"

/* These take the streams, with the input that is waiting on them. `seq` is that of the `connect` record. The
 * charge, which has been admitted, becomes the tunnel's. */
void tunnel_dial(struct proxy *proxy, struct stream *inside, const struct sender_socket *socket,
                 const struct destination *destination, struct charge charge, uint64_t seq);
void tunnel_join(struct proxy *proxy, int inside_fd, int outside_fd, uint64_t seq);
