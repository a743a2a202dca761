#include "gateway/keeper/control/control.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/control/api.h"
#include "gateway/keeper/control/runtime_folder.h"
#include "gateway/keeper/control/unix_socket.h"

struct control {
    struct loop loop;
    int runtime_folder;
    const char *name;
    struct entry entry;
    struct api api;
    struct acceptor *acceptor;
};

static enum standing greet(UNUSED void *context, int listener, int connection)
{
    return runtime_folder_admits(listener, connection) ? STANDING_KNOWN : STANDING_NONE;
}

static void on_request(void *context, struct visitor *visitor, struct leg *leg)
{
    api_serve(&((struct control *)context)->api, visitor, leg);
}

/* `lychgate exec` has descriptors to pass. */
static void on_parcel(void *context, struct visitor *visitor)
{
    struct control *control = context;
    if (control->entry.task)
        task_admit(control->entry.task, visitor->fd);
    visitor_dismiss(&visitor);
}

static void sweep(int runtime_folder)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct string_list names = runtime_folder_list(runtime_folder, &arena);
    for (size_t i = 0; i < names.count; i++)
        fd_close(&(int){runtime_folder_connect(runtime_folder, names.items[i])});
}

struct control *control_open(struct event_base *events, struct task *task, const struct task_order *order,
                             const struct outcome *outcome)
{
    CLEANUP(fd_close) int runtime_folder = -1;
    if (!runtime_folder_open(order->view->caller, &runtime_folder, &(struct error){0}))
        return NULL;
    sweep(runtime_folder);
    const char *name = runtime_folder_name_socket(outcome->task, order->view->arena);
    int fd = unix_socket_listen(runtime_folder, name, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return NULL;
    struct control *control = memory_new(sizeof *control);
    *control = (struct control){{.events = events},
                                fd_take(&runtime_folder),
                                name,
                                .entry = {task, order, outcome, outcome->task, .policy = order->input->path}};
    api_open(&control->api, &control->loop, NULL, NULL);
    api_add(&control->api, &control->entry);
    control->acceptor = acceptor_new(&control->loop, &(struct acceptor_host){greet, on_request, on_parcel, control});
    acceptor_listen(control->acceptor, fd, true);
    return control;
}

void control_hear(struct control *control, struct span record)
{
    if (control)
        api_hear(&control->api, &control->entry, record);
}

void control_close(struct control **pointer)
{
    struct control *control = *pointer;
    if (!control)
        return;
    unlinkat(control->runtime_folder, control->name, 0);
    fd_close(&control->runtime_folder);
    control->entry.task = NULL;
    api_remove(&control->api, &control->entry);
    api_close(&control->api);
    acceptor_close(&control->acceptor);
    loop_release(&control->loop);
    memory_free(pointer);
}
