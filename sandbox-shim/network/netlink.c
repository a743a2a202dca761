#include "sandbox-shim/network/netlink.h"

#include <assert.h>
#include <errno.h>

enum { MESSAGE_MAX_BYTES = 1024, DUMP_BYTES = 32 << 10 };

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

void *netlink_add(struct netlink_batch *batch, uint16_t type, uint16_t flags, size_t header_size)
{
    struct nlmsghdr *message = mnl_nlmsg_put_header(netlink_next(batch));
    message->nlmsg_type = type;
    message->nlmsg_flags = NLM_F_REQUEST | flags;
    return mnl_nlmsg_put_extra_header(message, header_size);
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

/* The kernel has each part ready by the time that the one before has been read. */
static bool read_dump(struct mnl_socket *socket, mnl_cb_t visit, void *context)
{
    _Alignas(struct nlmsghdr) char bytes[DUMP_BYTES];
    int complaint = 0;
    for (ssize_t size; (size = mnl_socket_recvfrom(socket, bytes, sizeof bytes)) > 0;)
        if (mnl_cb_run(bytes, size, 0, 0, visit, context) == MNL_CB_ERROR)
            complaint = errno;
    if (complaint)
        errno = complaint;
    return !complaint && errno == EAGAIN;
}

bool netlink_dump(struct mnl_socket *socket, uint16_t type, size_t header_size, mnl_cb_t visit, void *context)
{
    struct netlink_batch batch = {0};
    netlink_add(&batch, type, NLM_F_DUMP, header_size);
    while (mnl_socket_sendto(socket, batch.last, batch.last->nlmsg_len) >= 0) {
        if (read_dump(socket, visit, context))
            return true;
        if (errno != EINTR)
            break;
    }
    return false;
}
