#include "sandbox-shim/netlink.h"

#include <assert.h>
#include <errno.h>

enum { MESSAGE_MAX_BYTES = 1024 };

static char *end_of(struct netlink_batch *batch)
{
    return batch->last ? mnl_nlmsg_get_payload_tail(batch->last) : batch->bytes;
}

char *netlink_next(struct netlink_batch *batch)
{
    char *room = end_of(batch);
    assert(room + MESSAGE_MAX_BYTES <= batch->bytes + sizeof batch->bytes);
    batch->last = (struct nlmsghdr *)room;
    return room;
}

struct mnl_socket *netlink_open(int bus)
{
    return mnl_socket_open2(bus, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

void netlink_close(struct mnl_socket **socket)
{
    if (*socket)
        mnl_socket_close(*socket);
    *socket = NULL;
}

bool netlink_send(struct mnl_socket *socket, struct netlink_batch *batch)
{
    if (mnl_socket_sendto(socket, batch->bytes, end_of(batch) - batch->bytes) < 0)
        return false;
    /* The kernel does the work within the sending call, so every complaint is waiting by now. */
    int complaint = 0;
    struct {
        struct nlmsghdr header;
        struct nlmsgerr body;
    } reply;
    while (recv(mnl_socket_get_fd(socket), &reply, sizeof reply, 0) == sizeof reply)
        if (reply.header.nlmsg_type == NLMSG_ERROR && !complaint)
            complaint = -reply.body.error;
    if (complaint)
        errno = complaint;
    return !complaint && errno == EAGAIN;
}
