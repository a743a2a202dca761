/* Relays two connections' bytes as they are. Each direction ends on its own, and a reset is passed on as one. */
#pragma once

#include "gateway/proxy/proxy.h"

/* Takes the stream, with the input that is waiting on it. `seq` is that of the `connect` record. The
 * charge, which has been admitted, becomes the tunnel's. */
void tunnel_dial(struct proxy *proxy, struct stream *inside, const struct sender_socket *socket,
                 const struct destination *destination, struct charge charge, uint64_t seq);

/* Takes both sockets, which are connected already. No rule or limit bears on them. */
void tunnel_join(struct proxy *proxy, int inside_fd, int outside_fd, uint64_t seq);
