#include "gateway/keeper/serve/server.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "gateway/keeper/process/worker.h"
#include "gateway/keeper/serve/api_task.h"
#include "gateway/keeper/serve/entrances.h"
#include "gateway/keeper/serve/notify.h"
#include "gateway/keeper/serve/reload.h"
#include "gateway/keeper/serve/remote_task.h"
#include "gateway/keeper/serve/slot.h"
#include "gateway/keeper/serve/store.h"

/* For a front and a proxy that both hang, and then the alerts. */
enum { SWEEP_S = 1, WIND_DOWN_US = 40 * 1000 * 1000 };

static const int caught_signals[] = {SIGHUP, SIGTERM, SIGINT};

struct life {
    struct server server;
    struct event *signals[COUNT(caught_signals)];
    struct event *sweep, *drain_deadline;
    size_t entrance_count;
};

static enum standing greet(void *context, UNUSED int listener, int connection)
{
    const struct server *server = context;
    CLEANUP(arena_free) struct arena arena = {0};
    struct claim claim;
    enum status status = claim_read(server->edition, connection, SPAN(""), &arena, &claim, &(struct error){0});
    return status == STATUS_OK ? STANDING_KNOWN : STANDING_STRANGER;
}

static void on_request(void *context, struct visitor *visitor, struct leg *leg)
{
    api_serve(&((struct server *)context)->api, visitor, leg);
}

static enum status identify(void *context, struct call *call, struct error *error)
{
    const struct edition *edition = ((struct server *)context)->edition;
    struct claim claim;
    enum status status =
        claim_read(edition, visitor_local_fd(call->visitor), call->authorization, &call->arena, &claim, error);
    return status != STATUS_OK || claim_resolve(edition, &claim, &call->client) ? status : STATUS_FORBIDDEN;
}

static void append_metrics(void *context, const struct api_client *client, struct buffer *out)
{
    const struct server *server = context;
    metrics_append_one(out, "last_reload_successful", "0 if the last reload failed.", !server->has_reload_failed);
    metrics_append_one(out, "draining", "1 once it is shutting down.", server->api.is_draining);
    if (!client_is_monitor(client))
        return;
    size_t outdated_count = 0;
    const struct slot *slot;
    LIST_FOREACH (slot, &server->slots, in_server)
        outdated_count +=
            slot->stage == SLOT_RUNNING && slot->current != edition_find(server->edition, slot->current->name);
    metrics_append_one(out, "outdated_tasks", "Tasks that have not taken the last reload.", outdated_count);
    metrics_append_one(out, "tasks_refused_total", "Tasks refused for a client's cap.", server->refused_count);
    metrics_append_one(out, "undelivered_total", "Tasks that left alerts undelivered.", server->undelivered_count);
}

static const struct api_gateway gateway_routes = {identify, api_task_create, api_task_renew, append_metrics};

static void end_if_drained(UNUSED int fd, UNUSED short what, void *context)
{
    struct server *server = context;
    if (server->api.is_draining && LIST_EMPTY(&server->slots))
        event_base_loopbreak(server->loop.events);
}

static void stop_tasks(UNUSED int fd, UNUSED short what, void *context)
{
    struct server *server = context;
    struct slot *next = LIST_FIRST(&server->slots);
    for (struct slot *slot; (slot = next);) {
        next = LIST_NEXT(slot, in_server);
        slot_stop(slot, STOP_SHUTDOWN);
    }
}

static void on_signal(int number, UNUSED short what, void *context)
{
    struct life *life = context;
    struct server *server = &life->server;
    if (number == SIGHUP) {
        reload_begin(server);
        return;
    }
    uint64_t wait_us = number == SIGTERM && !server->api.is_draining ? server->edition->config.drain_us : 0;
    server->api.is_draining = true;
    notify_manager("STOPPING=1\nSTATUS=Draining\nEXTEND_TIMEOUT_USEC=%" PRIu64, wait_us + WIND_DOWN_US);
    if (wait_us && !LIST_EMPTY(&server->slots))
        fprintf(stderr, "lychgate: waiting up to %" PRIu64 "s for the tasks to end; a second signal stops them\n",
                wait_us / 1000 / 1000);
    loop_run_after(life->drain_deadline, wait_us / 1000);
    loop_run_soon(server->slot_gone);
}

static void on_sweep(UNUSED int fd, UNUSED short what, void *context)
{
    reload_sweep(context, false);
}

/* Each task takes several descriptors, and the usual soft limit is 1024. */
static void tune_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

static bool open_life(struct life *life, struct error *error)
{
    struct server *server = &life->server;
    struct loop *loop = &server->loop;
    loop->events = memory_require(event_base_new());
    api_open(&server->api, loop, &gateway_routes, server);
    server->acceptor = acceptor_new(loop, &(struct acceptor_host){greet, on_request, remote_task_begin, server});
    server->slot_gone = loop_timer_new(loop, end_if_drained, server);
    life->drain_deadline = loop_timer_new(loop, stop_tasks, server);
    life->sweep = memory_require(event_new(loop->events, -1, EV_PERSIST, on_sweep, server));
    event_add(life->sweep, &(struct timeval){.tv_sec = SWEEP_S});
    if (!reload_first(server, error) || !store_open(loop->events, &server->edition->config, &server->ledger, error))
        return false;
    for (size_t i = 0; i < COUNT(caught_signals); i++) {
        life->signals[i] = memory_require(evsignal_new(loop->events, caught_signals[i], on_signal, life));
        if (evsignal_add(life->signals[i], NULL) < 0)
            return error_set_errno(error, NULL, "cannot catch signals");
    }
    return entrances_open(&server->edition->config, server->acceptor, &life->entrance_count, error);
}

static void announce(const struct config *config)
{
    for (size_t i = 0; i < config->entrance_count; i++)
        fprintf(stderr, "lychgate: listening on %s\n", config->entrances[i].text);
    notify_manager("READY=1\nSTATUS=Serving");
}

static void close_life(struct life *life)
{
    struct server *server = &life->server;
    if (server->edition)
        entrances_remove(&server->edition->config, life->entrance_count);
    /* Freeing an event gives its signal the default action back. */
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < COUNT(life->signals); i++) {
        sigaddset(&caught, caught_signals[i]);
        sigprocmask(SIG_BLOCK, &caught, NULL);
        loop_event_free(&life->signals[i]);
    }
    worker_cancel(&server->reading);
    api_close(&server->api);
    acceptor_close(&server->acceptor);
    reload_sweep(server, true);
    ledger_close(&server->ledger);
    edition_free(&server->edition);
    event_free(server->slot_gone);
    event_free(life->drain_deadline);
    event_free(life->sweep);
    loop_release(&server->loop);
    event_base_free(server->loop.events);
}

bool server_run(const char *config_path, struct error *error)
{
    tune_process();
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(memory_free) char *current = getcwd(NULL, 0);
    struct life life = {.server.config_path = route_tidy(current ? current : "/", config_path, &arena)};
    bool is_well = open_life(&life, error);
    if (is_well) {
        announce(&life.server.edition->config);
        is_well = event_base_dispatch(life.server.loop.events) == 0 || error_set_errno(error, NULL, "cannot go on");
    }
    close_life(&life);
    return is_well;
}
