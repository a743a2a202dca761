#include "base/parcel.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/wary.h"

/* On the wire: the type and the length of the rest, then the fields. Bytes have their length before and a NUL after. */
enum { TYPE_WIDTH = 4, LENGTH_WIDTH = 4, NUMBER_WIDTH = 8, HEADER_BYTES = TYPE_WIDTH + LENGTH_WIDTH };

union fd_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(PARCEL_MAX_FDS * sizeof(int))];
};

bool parcel_open_channel(int *ours, int *theirs)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return false;
    *ours = pair[0];
    *theirs = pair[1];
    return true;
}

void parcel_add_number(struct parcel *parcel, uint64_t number)
{
    buffer_append_big_endian(&parcel->bytes, number, NUMBER_WIDTH);
}

void parcel_add_bytes(struct parcel *parcel, struct span bytes)
{
    buffer_append_big_endian(&parcel->bytes, bytes.len, LENGTH_WIDTH);
    buffer_append(&parcel->bytes, bytes);
    buffer_append_byte(&parcel->bytes, '\0');
}

void parcel_add_string(struct parcel *parcel, const char *string)
{
    parcel_add_bytes(parcel, span_view_string(string));
}

void parcel_add_secret(struct parcel *parcel, const struct secret *secret)
{
    parcel_add_bytes(parcel, secret_expose(secret));
}

void parcel_add_strings(struct parcel *parcel, const struct string_list *strings)
{
    parcel_add_number(parcel, strings->count);
    for (size_t i = 0; i < strings->count; i++)
        parcel_add_string(parcel, strings->items[i]);
}

void parcel_add_error(struct parcel *parcel, const struct error *error)
{
    parcel_add_string(parcel, error->cause);
    parcel_add_string(parcel, error->fix);
}

void parcel_add_value(struct parcel *parcel, const void *value, size_t size)
{
    parcel_add_bytes(parcel, (struct span){value, size});
}

void parcel_add_fd(struct parcel *parcel, int fd)
{
    assert(parcel->fd_count < PARCEL_MAX_FDS);
    parcel->fds[parcel->fd_count++] = fd;
}

static void wait_for(int socket, short events)
{
    poll(&(struct pollfd){.fd = socket, .events = events}, 1, -1);
}

ssize_t parcel_send_part(int socket, struct span wire, const struct parcel *parcel)
{
    size_t fd_count = parcel ? parcel->fd_count : 0;
    union fd_space space = {.header = {CMSG_LEN(fd_count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    if (parcel)
        memcpy(CMSG_DATA(&space.header), parcel->fds, fd_count * sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)wire.ptr, wire.len},
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = fd_count ? CMSG_SPACE(fd_count * sizeof(int)) : 0};
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT));
}

void parcel_append_wire(struct buffer *out, const struct parcel *parcel)
{
    buffer_append_big_endian(out, parcel->type, TYPE_WIDTH);
    buffer_append_big_endian(out, buffer_size(&parcel->bytes), LENGTH_WIDTH);
    buffer_append(out, buffer_view(&parcel->bytes));
}

bool parcel_send(int socket, const struct parcel *parcel, struct error *error)
{
    CLEANUP(buffer_wipe) struct buffer wire = {0};
    parcel_append_wire(&wire, parcel);
    while (buffer_size(&wire)) {
        ssize_t count = parcel_send_part(socket, buffer_view(&wire), parcel);
        if (count >= 0) {
            buffer_consume(&wire, count);
            parcel = NULL;
        } else if (errno == EAGAIN) {
            wait_for(socket, POLLOUT);
        } else {
            return error_set_errno(error, NULL, "cannot reach another lychgate process");
        }
    }
    return true;
}

void parcel_send_error(int socket, uint32_t type, const struct error *error)
{
    CLEANUP(parcel_free) struct parcel parcel = {.type = type};
    parcel_add_error(&parcel, error);
    UNUSED bool is_sent = parcel_send(socket, &parcel, &(struct error){0});
}

static ssize_t receive_bytes_alone(int socket, size_t wanted, struct parcel *parcel)
{
    ssize_t count = wary_receive(socket, buffer_reserve(&parcel->bytes, wanted), wanted, MSG_DONTWAIT);
    if (count > 0)
        buffer_commit(&parcel->bytes, count);
    return count;
}

static ssize_t receive_part(int socket, size_t wanted, struct parcel *parcel)
{
    union fd_space space;
    /* The kernel closes the descriptors for which there is no room. */
    struct msghdr message = {.msg_iov = &(struct iovec){buffer_reserve(&parcel->bytes, wanted), wanted},
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = CMSG_LEN((PARCEL_MAX_FDS - parcel->fd_count) * sizeof(int))};
    ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
    if (count <= 0)
        return count;
    buffer_commit(&parcel->bytes, count);
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        size_t size = header->cmsg_len - CMSG_LEN(0);
        memcpy(parcel->fds + parcel->fd_count, CMSG_DATA(header), size);
        parcel->fd_count += size / sizeof(int);
        parcel->owns_fds = true;
    }
    return count;
}

enum parcel_status parcel_poll(int socket, size_t max_bytes, struct parcel *parcel)
{
    for (;;) {
        parcel->reader = (struct cursor){.rest = buffer_view(&parcel->bytes)};
        parcel->type = (uint32_t)cursor_number(&parcel->reader, TYPE_WIDTH);
        size_t length = cursor_number(&parcel->reader, LENGTH_WIDTH);
        if (length > max_bytes)
            return PARCEL_CLOSED;
        size_t missing = HEADER_BYTES + length - buffer_size(&parcel->bytes);
        if (missing == 0)
            return PARCEL_READY;
        ssize_t count = (parcel->refuses_fds ? receive_bytes_alone : receive_part)(socket, missing, parcel);
        if (count <= 0)
            return count < 0 && errno == EAGAIN ? PARCEL_PENDING : PARCEL_CLOSED;
    }
}

enum parcel_status parcel_receive(int socket, size_t max_bytes, struct parcel *parcel)
{
    enum parcel_status status;
    while ((status = parcel_poll(socket, max_bytes, parcel)) == PARCEL_PENDING)
        wait_for(socket, POLLIN);
    return status;
}

uint64_t parcel_number(struct parcel *parcel)
{
    return cursor_number(&parcel->reader, NUMBER_WIDTH);
}

uint64_t parcel_number_up_to(struct parcel *parcel, uint64_t max)
{
    uint64_t number = parcel_number(parcel);
    parcel->reader.failed |= number > max;
    return parcel->reader.failed ? 0 : number;
}

struct span parcel_bytes(struct parcel *parcel)
{
    struct span bytes = cursor_counted(&parcel->reader, LENGTH_WIDTH);
    parcel->reader.failed |= cursor_number(&parcel->reader, 1) != 0;
    return parcel->reader.failed ? SPAN("") : bytes;
}

void parcel_value(struct parcel *parcel, void *out, size_t size)
{
    struct span bytes = parcel_bytes(parcel);
    parcel->reader.failed |= bytes.len != size;
    if (parcel->reader.failed)
        memset(out, 0, size);
    else
        memcpy(out, bytes.ptr, size);
}

const char *parcel_string(struct parcel *parcel)
{
    struct span bytes = parcel_bytes(parcel);
    parcel->reader.failed |= span_has_byte(bytes, '\0');
    return parcel->reader.failed ? "" : bytes.ptr;
}

struct secret *parcel_secret(struct parcel *parcel)
{
    struct span bytes = parcel_bytes(parcel);
    return bytes.len ? secret_new(bytes) : NULL;
}

void parcel_error(struct parcel *parcel, struct error *out)
{
    const char *cause = parcel_string(parcel);
    error_set(out, parcel_string(parcel), "%s", cause);
}

int parcel_take_fd(struct parcel *parcel)
{
    parcel->reader.failed |= parcel->fds_taken == parcel->fd_count;
    return parcel->reader.failed ? -1 : parcel->fds[parcel->fds_taken++];
}

size_t parcel_count(struct parcel *parcel)
{
    uint64_t count = parcel_number(parcel);
    parcel->reader.failed |= count > parcel->reader.rest.len / (LENGTH_WIDTH + 1);
    return parcel->reader.failed ? 0 : count;
}

struct string_list parcel_strings(struct parcel *parcel, struct arena *arena)
{
    size_t count = parcel_count(parcel);
    const char **items = arena_alloc(arena, count + 1, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = parcel_string(parcel);
    return (struct string_list){items, count};
}

bool parcel_read_whole(const struct parcel *parcel)
{
    return !parcel->reader.failed && parcel->reader.rest.len == 0 && parcel->fds_taken == parcel->fd_count;
}

void parcel_free(struct parcel *parcel)
{
    while (parcel->owns_fds && parcel->fds_taken < parcel->fd_count)
        fd_close(&parcel->fds[parcel->fds_taken++]);
    buffer_wipe(&parcel->bytes);
    *parcel = (struct parcel){0};
}
