#include "gateway/net/race.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

enum { ATTEMPT_DELAY_MS = 250, KEEP_ALIVE_SECONDS = 60 };

struct attempt {
    struct race *race;
    struct address address;
    struct event *connected;
};

struct race {
    struct loop *loop;
    struct attempt attempts[ADDRESS_LIST_MAX];
    size_t count, started, running;
    uint16_t port;
    int error_number;
    struct event *next;
    race_done *done;
    void *owner;
};

/* Returns the socket. */
static int end_attempt(struct attempt *attempt)
{
    int fd = event_get_fd(attempt->connected);
    loop_event_free(&attempt->connected);
    attempt->race->running--;
    return fd;
}

static void on_connected(int fd, UNUSED short what, void *context)
{
    struct attempt *attempt = context;
    struct race *race = attempt->race;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &race->error_number, &(socklen_t){sizeof(int)});
    if (race->error_number == 0) {
        struct address address = attempt->address;
        race->done(race->owner, end_attempt(attempt), &address, 0);
        return;
    }
    close(end_attempt(attempt));
    loop_run_soon(race->next);
}

static bool start_attempt(struct race *race, struct attempt *attempt)
{
    union endpoint endpoint = endpoint_make(&attempt->address, race->port);
    CLEANUP(fd_close) int fd = socket(endpoint.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    loop_before_output(race->loop);
    if (fd < 0 || (connect(fd, &endpoint.any, endpoint_size(&endpoint)) < 0 && errno != EINPROGRESS)) {
        race->error_number = errno;
        return false;
    }
    /* A model can think for longer than a NAT remembers a silent connection. */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEP_ALIVE_SECONDS}, sizeof(int));
    attempt->connected = memory_require(event_new(race->loop->events, fd_take(&fd), EV_WRITE, on_connected, attempt));
    event_add(attempt->connected, NULL);
    race->running++;
    return true;
}

static void on_next(UNUSED int fd, UNUSED short what, void *context)
{
    struct race *race = context;
    while (race->started < race->count) {
        if (start_attempt(race, &race->attempts[race->started++])) {
            loop_run_after(race->next, ATTEMPT_DELAY_MS);
            return;
        }
    }
    if (race->running == 0)
        race->done(race->owner, -1, NULL, race->error_number);
}

/* IPv6 first, and then the families by turns. */
static void line_up(struct race *race, const struct address_list *addresses)
{
    size_t next[2] = {0, 0};
    for (bool wants_ipv4 = false; race->count < addresses->count; wants_ipv4 = !wants_ipv4) {
        size_t *index = &next[wants_ipv4];
        while (*index < addresses->count && address_is_ipv4(&addresses->items[*index]) != wants_ipv4)
            ++*index;
        if (*index < addresses->count)
            race->attempts[race->count++] = (struct attempt){.race = race, .address = addresses->items[(*index)++]};
    }
}

struct race *race_new(struct loop *loop, const struct address_list *addresses, uint16_t port, race_done *done,
                      void *owner)
{
    struct race *race = memory_new(sizeof *race);
    *race = (struct race){
        .loop = loop, .port = port, .next = loop_timer_new(loop, on_next, race), .done = done, .owner = owner};
    line_up(race, addresses);
    loop_run_soon(race->next);
    return race;
}

void race_free(struct race **race)
{
    if (!*race)
        return;
    for (size_t i = 0; i < (*race)->started; i++)
        if ((*race)->attempts[i].connected)
            close(end_attempt(&(*race)->attempts[i]));
    event_free((*race)->next);
    memory_free(race);
}
