#include "gateway/net/listener.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"

enum { ACCEPTS_PER_TURN = 32, REST_MS = 50 };

struct listener {
    struct event *readable, *rested;
    void (*accepted)(void *context, int fd, const union endpoint *peer);
    void *context;
};

static void on_readable(int fd, UNUSED short what, void *context)
{
    struct listener *listener = context;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        union endpoint peer = {0};
        int connection = accept4(fd, &peer.any, &(socklen_t){sizeof peer}, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (connection >= 0) {
            listener->accepted(listener->context, connection, &peer);
            continue;
        }
        if (errno != EAGAIN && errno != ECONNABORTED) {
            event_del(listener->readable);
            loop_run_after(listener->rested, REST_MS);
        }
        return;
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
