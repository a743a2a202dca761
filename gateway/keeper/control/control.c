#include "gateway/keeper/control/control.h"

#include <event2/listener.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/control/desk.h"
#include "gateway/net/connection.h"

struct control {
    struct loop loop;
    struct api api;
    int desk;
    const char *name;
    struct evconnlistener *listener;
    LIST_HEAD(, visitor) visitors;
};

struct visitor {
    struct control *control;
    int fd; /* its stream has a copy */
    LIST_ENTRY(visitor) in_control;
};

static void dismiss(struct visitor *visitor)
{
    LIST_REMOVE(visitor, in_control);
    fd_close(&visitor->fd);
    free(visitor);
}

static void on_request(void *owner, struct leg *leg)
{
    call_start(leg, api_serve, &((struct visitor *)owner)->control->api);
}

static void on_closed(void *owner, UNUSED const struct error *error)
{
    /* Or the stream would wait for the client to hang up. */
    shutdown(((struct visitor *)owner)->fd, SHUT_RD);
    dismiss(owner);
}

static const struct connection_listener connection_listener = {.request = on_request, .closed = on_closed};

/* `lychgate exec` has descriptors to pass, so it sends a parcel, whose first byte no HTTP method has. */
static void on_first_byte(int fd, UNUSED short what, void *context)
{
    struct visitor *visitor = context;
    struct control *control = visitor->control;
    char first;
    bool has_spoken = recv(fd, &first, 1, MSG_PEEK) == 1;
    int copy = has_spoken && first ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy >= 0) {
        http1_connection_new(stream_new(&control->loop, copy, NULL, NULL), &connection_listener, visitor);
        return;
    }
    if (has_spoken && !first && control->api.task)
        task_admit(control->api.task, fd);
    dismiss(visitor);
}

static void on_accepted(struct evconnlistener *listener, int fd, UNUSED struct sockaddr *address, UNUSED int size,
                        void *context)
{
    struct control *control = context;
    struct visitor *visitor = memory_new(sizeof *visitor);
    *visitor = (struct visitor){control, .fd = fd};
    LIST_INSERT_HEAD(&control->visitors, visitor, in_control);
    if (!desk_admits(evconnlistener_get_fd(listener), fd) ||
        event_base_once(control->loop.events, fd, EV_READ, on_first_byte, visitor, NULL) < 0)
        dismiss(visitor);
}

static void sweep(int desk)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct string_list names = desk_list(desk, &arena);
    for (size_t i = 0; i < names.count; i++)
        fd_close(&(int){desk_connect(desk, names.items[i])});
}

struct control *control_open(struct event_base *events, struct task *task, const struct task_order *order,
                             const struct outcome *outcome)
{
    CLEANUP(fd_close) int desk = -1;
    if (!desk_open(order->view->caller, &desk, &(struct error){0}))
        return NULL;
    sweep(desk);
    const char *name;
    int fd = desk_listen(desk, outcome->task, order->view->arena, &name);
    if (fd < 0)
        return NULL;
    struct control *control = memory_new(sizeof *control);
    *control = (struct control){{.events = events}, {task, order, .outcome = outcome}, fd_take(&desk), .name = name};
    control->listener = memory_require(
        evconnlistener_new(events, on_accepted, control, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    return control;
}

void control_close(struct control **pointer)
{
    struct control *control = *pointer;
    if (!control)
        return;
    unlinkat(control->desk, control->name, 0);
    fd_close(&control->desk);
    evconnlistener_free(control->listener);
    api_finish(&control->api);
    const struct visitor *visitor;
    LIST_FOREACH (visitor, &control->visitors, in_control)
        shutdown(visitor->fd, SHUT_RD);
    event_base_loop(control->loop.events, EVLOOP_NONBLOCK);
    buffer_free(&control->loop.received);
    buffer_free(&control->loop.formatted);
    memory_free(pointer);
}
