#include "gateway/net/listener.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/host.h"
#include "base/memory.h"

enum { REST_MS = 50 };

struct listener {
    struct loop *loop;
    struct event *readable, *rested;
    void (*accepted)(void *context, int fd, const union endpoint *peer);
    void *context;
    bool has_complained;
};

bool listener_bind(const struct address *address, uint16_t *port, int *out, struct error *error)
{
    union endpoint endpoint = endpoint_make(address, *port);
    *out = socket(endpoint.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*out >= 0 && setsockopt(*out, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(*out, &endpoint.any, endpoint_size(&endpoint)) == 0 && listen(*out, SOMAXCONN) == 0 &&
        getsockname(*out, &endpoint.any, &(socklen_t){sizeof endpoint}) == 0) {
        *port = endpoint_port(&endpoint);
        return true;
    }
    fd_close(out);
    int number = errno;
    struct host host = host_from_address(address);
    CLEANUP(buffer_free) struct buffer name = {0};
    host_append_authority(&name, &host, *port);
    return error_set(error, "pick an address of this machine and a free port above 1023; port 0 finds one",
                     "cannot listen on %s: %s", buffer_view_string(&name), strerror(number));
}

static void rest(struct listener *listener)
{
    struct error error;
    error_set_errno(&error, "they are served once others close; `ulimit -H -n` sets how many can be open",
                    "new connections have to wait");
    if (!listener->has_complained)
        error_report(&error);
    listener->has_complained = true;
    event_del(listener->readable);
    loop_run_after(listener->rested, REST_MS);
}

/* One for each turn of the loop: an accept that finds nobody waiting costs the kernel a whole socket. */
static void on_readable(int fd, UNUSED short what, void *context)
{
    struct listener *listener = context;
    union endpoint peer = {0};
    int connection = accept4(fd, &peer.any, &(socklen_t){sizeof peer}, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection >= 0) {
        listener->loop->accepted_count++;
        listener->accepted(listener->context, connection, &peer);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        rest(listener);
    }
}

static void on_rested(UNUSED int fd, UNUSED short what, void *context)
{
    event_add(((struct listener *)context)->readable, NULL);
}

struct listener *listener_start(struct loop *loop, int fd,
                                void (*accepted)(void *context, int fd, const union endpoint *peer), void *context)
{
    struct listener *listener = memory_new(sizeof *listener);
    *listener = (struct listener){
        .loop = loop,
        .readable = memory_require(event_new(loop->events, fd, EV_READ | EV_PERSIST, on_readable, listener)),
        .rested = loop_timer_new(loop, on_rested, listener),
        .accepted = accepted,
        .context = context,
    };
    event_add(listener->readable, NULL);
    return listener;
}

void listener_free(struct listener **listener)
{
    if (!*listener)
        return;
    int fd = event_get_fd((*listener)->readable);
    event_free((*listener)->readable);
    event_free((*listener)->rested);
    close(fd);
    memory_free(listener);
}
