#include "sandbox-shim/exec/guests.h"

#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static bool watch_descriptor(const struct guests *guests, int fd, struct error *error)
{
    return epoll_ctl(guests->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) == 0 ||
           error_set_errno(error, NULL, "cannot watch the command");
}

/* Closing is not enough while another process has a copy. */
static void unwatch(const struct guests *guests, int fd)
{
    epoll_ctl(guests->poller, EPOLL_CTL_DEL, fd, NULL);
}

static void drop_client(const struct guests *guests, struct guest *guest)
{
    unwatch(guests, guest->client);
    fd_close(&guest->client);
    if (guest->incoming)
        parcel_free(guest->incoming);
    memory_free(&guest->incoming);
}

static void signal_guest(const struct guest *guest, int number)
{
    if (guest->process.pid && kill(-guest->process.pid, number) != 0)
        kill(guest->process.pid, number);
}

static void fail(const struct guests *guests, struct guest *guest, const struct error *error)
{
    parcel_send_error(guest->client, SANDBOX_FAILED, error);
    drop_client(guests, guest);
    signal_guest(guest, SIGKILL);
}

static void release(const struct guests *guests, struct guest *guest)
{
    struct error error;
    unwatch(guests, guest->process.gate);
    if (workload_release(&guest->process, &error) && watch_descriptor(guests, guest->process.exec_listener, &error))
        return;
    fd_close(&guest->process.exec_listener);
    fail(guests, guest, &error);
}

static void on_end(void *context, pid_t pid, int wait_status)
{
    struct guests *guests = context;
    for (struct guest *guest = guests->items; guest < guests->items + GUESTS_MAX; guest++) {
        if (guest->process.pid != pid)
            continue;
        guest->process.pid = 0;
        /* One that could not confine itself has said why. */
        if (guest->process.gate >= 0)
            release(guests, guest);
        CLEANUP(parcel_free) struct parcel parcel = {.type = SANDBOX_EXITED};
        parcel_add_number(&parcel, wait_status);
        UNUSED bool is_told = parcel_send(guest->client, &parcel, &(struct error){0});
        drop_client(guests, guest);
    }
}

void guests_start(struct guests *guests, const struct sandbox *sandbox, const struct limit_set *limits,
                  struct workload *workload, struct exec_log *exec_log)
{
    *guests = (struct guests){sandbox, limits, exec_log, .poller = -1};
    for (size_t i = 0; i < GUESTS_MAX; i++)
        guests->items[i] = (struct guest){-1, .process = {.gate = -1, .exec_listener = -1}};
    workload->on_other_end = on_end;
    workload->context = guests;
}

void guests_admit(struct guests *guests, int client)
{
    if (guests->poller < 0)
        guests->poller = epoll_create1(EPOLL_CLOEXEC);
    struct guest *guest = guests->items, *end = guest + GUESTS_MAX;
    while (guest < end && (guest->client >= 0 || guest->process.pid || guest->process.exec_listener >= 0))
        guest++;
    struct error error;
    error_set(&error, "end one of them first", "a task can run at most %d commands of `lychgate exec`", GUESTS_MAX);
    if (guest < end && watch_descriptor(guests, client, &error)) {
        guest->client = client;
        guest->incoming = memory_new(sizeof *guest->incoming);
        return;
    }
    parcel_send_error(client, SANDBOX_FAILED, &error);
    close(client);
}

int guests_fd(const struct guests *guests)
{
    return exec_log_fd(guests->exec_log) < 0 ? -1 : guests->poller;
}

static bool names_variable(struct string_list list, const char *variable)
{
    for (size_t i = 0; i < list.count; i++)
        if (strncmp(list.items[i], variable, strcspn(variable, "=") + 1) == 0)
            return true;
    return false;
}

static struct string_list merge(struct string_list usual, struct string_list own, struct arena *arena)
{
    const char **items = arena_alloc(arena, usual.count + own.count + 1, sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < usual.count; i++)
        if (!names_variable(own, usual.items[i]))
            items[count++] = usual.items[i];
    memcpy(items + count, own.items, own.count * sizeof *items);
    return (struct string_list){items, count + own.count};
}

static bool start(const struct guests *guests, struct guest *guest, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct sandbox_spec spec = *guests->sandbox->spec;
    struct sandbox sandbox = *guests->sandbox;
    sandbox.spec = &spec;
    spec.argv = parcel_strings(guest->incoming, &arena);
    spec.environment = merge(spec.environment, parcel_strings(guest->incoming, &arena), &arena);
    for (size_t i = 0; i < COUNT(spec.streams); i++)
        spec.streams[i] = parcel_take_fd(guest->incoming);
    bool is_started = guest->incoming->type == SANDBOX_COMMAND && parcel_read_whole(guest->incoming) && spec.argv.count
                          ? workload_prepare_guest(&sandbox, guests->limits, &guest->process, error)
                          : error_set(error, "use the lychgate that started the task", "cannot read the command");
    for (size_t i = 0; i < COUNT(spec.streams); i++)
        fd_close(&spec.streams[i]);
    return is_started && watch_descriptor(guests, guest->process.gate, error);
}

static void hear_client(const struct guests *guests, struct guest *guest)
{
    struct error error;
    enum parcel_status status = parcel_poll(guest->client, SANDBOX_ORDER_MAX_BYTES, guest->incoming);
    if (status == PARCEL_CLOSED) {
        signal_guest(guest, SIGHUP);
        drop_client(guests, guest);
    }
    if (status != PARCEL_READY)
        return;
    if (guest->process.pid)
        signal_guest(guest, (int)parcel_number_up_to(guest->incoming, NSIG - 1));
    else if (!start(guests, guest, &error))
        fail(guests, guest, &error);
    if (guest->incoming)
        parcel_free(guest->incoming);
}

bool guests_serve(struct guests *guests, struct error *error)
{
    struct epoll_event event;
    if (epoll_wait(guests->poller, &event, 1, 0) != 1)
        return true;
    for (struct guest *guest = guests->items; guest < guests->items + GUESTS_MAX; guest++) {
        if (event.data.fd == guest->client) {
            hear_client(guests, guest);
        } else if (event.data.fd == guest->process.gate) {
            release(guests, guest);
        } else if (event.data.fd != guest->process.exec_listener) {
            continue;
        } else if (event.events & EPOLLIN) {
            return exec_log_report(guests->exec_log, event.data.fd, error);
        } else {
            /* The last process under its filter has gone. */
            unwatch(guests, event.data.fd);
            fd_close(&guest->process.exec_listener);
        }
        break;
    }
    return true;
}
