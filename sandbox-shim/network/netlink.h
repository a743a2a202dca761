/* Sends the kernel netlink requests, a batch at once. */
#pragma once

#include <libmnl/libmnl.h>

#include "base/attributes.h"

/* Start from all zeros. The shim's batches are the same for every task, so their size is known. */
struct netlink_batch {
    _Alignas(struct nlmsghdr) char bytes[12 << 10];
    struct nlmsghdr *last;
};

/* Room for the next message, which the caller fills before it asks for more. */
char *netlink_next(struct netlink_batch *batch);

/* Adds a request, and gives its own header of `header_size` zeros. Attributes go on `batch->last`. */
void *netlink_add(struct netlink_batch *batch, uint16_t type, uint16_t flags, size_t header_size);

/* Returns NULL and sets errno on failure. */
struct mnl_socket *netlink_open(int bus);
void netlink_close(struct mnl_socket **socket);

/* Fails with errno set to the kernel's first complaint. The messages must not ask for an acknowledgement. */
MUST_USE bool netlink_send(struct mnl_socket *socket, struct netlink_batch *batch);

/* Calls `visit` for each object of a kind, such as RTM_GETLINK, and again if they change meanwhile. Sets errno. */
MUST_USE bool netlink_dump(struct mnl_socket *socket, uint16_t type, size_t header_size, mnl_cb_t visit, void *context);
