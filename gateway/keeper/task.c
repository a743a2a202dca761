#include "gateway/keeper/task.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/sandbox_events.h"
#include "certs/trust.h"
#include "gateway/keeper/child.h"
#include "gateway/keeper/guard/git_files.h"
#include "gateway/keeper/guard/sentry.h"
#include "gateway/keeper/lender.h"
#include "gateway/keeper/limits/allotment.h"
#include "gateway/keeper/provisions.h"
#include "gateway/keeper/task_log.h"

/* The proxy may need ten seconds to pass on what the workload sent last. */
enum { TICK_S = 1, WIND_DOWN_TICKS = 15 };

struct peer {
    struct child process;
    struct event *readable;
    struct parcel incoming;
    bool is_done;         /* it has said its last */
    struct error failure; /* has a cause if that was not a good end */
};

struct task {
    struct task_listener listener;
    struct outcome *outcome;
    const struct task_order *order;
    struct peer proxy, shim;
    struct event *tick;
    struct task_log log;
    struct provisions provisions;
    struct lender lender;
    struct helm helm;
    struct chain first_link;
    struct sentry *sentry;
    struct allotment allotment;
    uint64_t started_us;
    bool is_running, is_winding_down;
    bool was_called_off; /* before the workload started, so the peers' complaints mean nothing */
    unsigned ticks_left;
};

/* The shim kills the workload when its channel closes, and the proxy finishes when the shim has. */
static void wind_down(struct task *task)
{
    if (!task->is_winding_down)
        task->ticks_left = WIND_DOWN_TICKS;
    task->is_winding_down = true;
    shutdown(task->shim.process.channel, SHUT_WR);
}

static bool release_workload(struct task *task, struct span ca_pem, struct error *error)
{
    struct trust_input trust = {.ca_pem = ca_pem,
                                .meets_real_servers = task->order->policy->has_relay_rules,
                                .extra_pem = task->provisions.start.upstream.extra_roots};
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(parcel_free) struct parcel parcel = {0};
    struct sandbox_files files;
    if (!trust_files(&trust, &arena, &files, error))
        return false;
    git_files_add(task->order->guard, task->provisions.workspace.git_settings, &files, &arena);
    workspace_add_files(&task->provisions.workspace, &files, &arena);
    sandbox_files_pack(&files, &parcel);
    task->sentry = sentry_start(event_get_base(task->tick), task->order->guard, &task->outcome->findings,
                                task->proxy.process.channel);
    task->is_running = parcel_send(task->shim.process.channel, &parcel, &task->shim.failure);
    if (!task->is_running)
        wind_down(task);
    return true;
}

/* These two return false for the peer's last parcel. */
static bool hear_proxy(struct task *task, struct parcel *parcel)
{
    struct error error;
    switch (parcel->type) {
    case PROXY_READY:
        if (!task->is_running && !task->is_winding_down && !release_workload(task, parcel_bytes(parcel), &error)) {
            outcome_fail(task->outcome, &error);
            wind_down(task);
        }
        return true;
    case PROXY_LEASE_WANTED:
        lender_hear(&task->lender, task->provisions.supplies, parcel);
        return true;
    case PROXY_STOP:
        task->outcome->stopped_on = (enum reason)parcel_number_up_to(parcel, REASON_CREDENTIAL_ERROR);
        task_signal(task, SIGKILL);
        return true;
    case PROXY_ANSWER:
        helm_hear(&task->helm, parcel);
        return true;
    case PROXY_USAGE:
        proxy_usage_unpack(parcel, &task->outcome->usage);
        return false;
    default:
        parcel_error(parcel, &task->proxy.failure);
        return false;
    }
}

static bool hear_shim(struct task *task, struct parcel *parcel)
{
    if (parcel->type == SANDBOX_STOPPED) {
        task->listener.on_stopped(task->listener.context);
        return true;
    }
    task->outcome->has_sandbox_failed = parcel->type == SANDBOX_FAILED;
    if (parcel->type == SANDBOX_FAILED)
        parcel_error(parcel, &task->shim.failure);
    else if (!sandbox_ending_unpack(parcel, &task->outcome->ending))
        error_set(&task->shim.failure, NULL, "lychgate-shim said something that this lychgate does not understand");
    return false;
}

static int end_process(struct child *process)
{
    if (!process->pid)
        return 0;
    kill(process->pid, SIGKILL);
    int status = child_reap(process->pid);
    process->pid = 0;
    return status;
}

static void part_with(struct task *task, struct peer *peer)
{
    peer->is_done = true;
    event_del(peer->readable);
    wind_down(task);
    if (!task->proxy.is_done || !task->shim.is_done)
        return;
    event_del(task->tick);
    /* The shim fails whenever the proxy does, but the proxy ends well whatever becomes of the shim. */
    const struct error *failure = task->proxy.failure.cause[0] ? &task->proxy.failure : &task->shim.failure;
    if (failure->cause[0] && !task->was_called_off)
        outcome_fail(task->outcome, failure);
    task->outcome->has_sandbox_failed &= failure == &task->shim.failure && !task->was_called_off;
    task->listener.on_over(task->listener.context);
}

static void lose(struct task *task, struct peer *peer, const char *how)
{
    int status = end_process(&peer->process);
    error_set(&peer->failure, "run the task again; if nothing else ended that process, report this as a bug",
              "the task was stopped, since its %s %s", peer == &task->proxy ? "proxy" : "shim",
              how ? how : child_describe(status).text);
    part_with(task, peer);
}

static void on_readable(int fd, UNUSED short what, void *context)
{
    struct task *task = context;
    struct peer *peer = fd == task->proxy.process.channel ? &task->proxy : &task->shim;
    enum parcel_status status =
        parcel_poll(fd, peer == &task->proxy ? STEERING_ANSWER_MAX_BYTES : SANDBOX_ANSWER_MAX_BYTES, &peer->incoming);
    if (status == PARCEL_CLOSED)
        lose(task, peer, NULL);
    if (status != PARCEL_READY)
        return;
    bool has_more = (peer == &task->proxy ? hear_proxy : hear_shim)(task, &peer->incoming);
    parcel_free(&peer->incoming);
    if (!has_more)
        part_with(task, peer);
}

static void on_tick(UNUSED int fd, UNUSED short what, void *context)
{
    struct task *task = context;
    task_log_follow(&task->log, task->outcome);
    if (!task->is_winding_down || --task->ticks_left)
        return;
    task->ticks_left = WIND_DOWN_TICKS;
    lose(task, task->shim.is_done ? &task->proxy : &task->shim, "stopped answering");
}

bool task_new(struct event_base *events, const struct task_listener *listener, struct outcome *outcome,
              struct task **out, struct error *error)
{
    struct task *task = *out = memory_new(sizeof *task);
    task->listener = *listener;
    task->outcome = outcome;
    task->started_us = clock_steady_us();
    task->proxy.process.channel = task->shim.process.channel = -1;
    /* The shim has more to do. */
    if (!child_start_shim(&task->shim.process, error) || !child_start_proxy(&task->proxy.process, error)) {
        task_end(out);
        return false;
    }
    struct peer *peers[] = {&task->proxy, &task->shim};
    for (size_t i = 0; i < COUNT(peers); i++)
        peers[i]->readable =
            memory_require(event_new(events, peers[i]->process.channel, EV_READ | EV_PERSIST, on_readable, task));
    task->tick = memory_require(event_new(events, -1, EV_PERSIST, on_tick, task));
    return true;
}

static struct sandbox_strings as_sandbox_strings(struct string_list list)
{
    return (struct sandbox_strings){list.items, list.count};
}

static bool instruct_shim(struct task *task, const int streams[static 3], int proxy_channel, int limits_channel,
                          struct error *error)
{
    const struct policy *policy = task->order->policy;
    const struct view *view = task->order->view;
    struct sandbox_spec spec = {.argv = as_sandbox_strings(task->order->argv),
                                .environment = as_sandbox_strings(task->provisions.environment),
                                .workdir = view->workdir,
                                .user = view->caller->user,
                                .home = view->home,
                                .lasting_home = task->provisions.workspace.home.files,
                                .seeds = task->provisions.workspace.seeds,
                                .seed_count = task->provisions.workspace.seed_count,
                                .mounts = view->mounts,
                                .mount_count = view->mount_count,
                                .covered = as_sandbox_strings(view->covered),
                                .read_only = as_sandbox_strings(view->read_only),
                                .addresses = policy->sandbox.addresses,
                                .disk_bytes = policy->sandbox.limits[LIMIT_DISK],
                                .localhost_ports = policy->localhost_ports,
                                .allows_nesting = policy->sandbox.allows_nesting,
                                .localhost_port_count = policy->localhost_port_count,
                                .streams = {streams[0], streams[1], streams[2]},
                                .proxy_channel = proxy_channel,
                                .limits_channel = limits_channel};
    if (policy->localhost_port_count > SANDBOX_MAX_LOCALHOST_PORTS)
        return error_set(error, "name fewer", "a policy can name at most %d ports of localhost",
                         SANDBOX_MAX_LOCALHOST_PORTS);
    CLEANUP(parcel_free) struct parcel parcel = {0};
    sandbox_spec_pack(&spec, &parcel);
    return parcel_send(task->shim.process.channel, &parcel, error);
}

/* The shim builds the sandbox while its limits are settled. */
static bool start_sandbox(struct task *task, const int streams[static 3], int proxy_channel, struct error *error)
{
    int link[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0)
        return error_set_errno(error, NULL, "cannot make a channel for the limits");
    CLEANUP(fd_close) int limits_channel = link[0];
    bool is_instructed = instruct_shim(task, streams, proxy_channel, link[1], error);
    close(link[1]);
    bool has_terminal = isatty(streams[0]) || isatty(streams[1]) || isatty(streams[2]);
    if (is_instructed)
        allotment_make(&task->allotment, &task->order->policy->sandbox, has_terminal, limits_channel);
    task->outcome->limits = task->allotment.set;
    return is_instructed;
}

static bool instruct_proxy(struct task *task, int shim_channel, struct error *error)
{
    struct proxy_start *start = &task->provisions.start;
    start->task = task->outcome->task;
    start->chain = task->first_link = task->log.follower.chain;
    start->log = task->log.file.append_fd;
    start->shim = shim_channel;
    CLEANUP(parcel_free) struct parcel parcel = {.type = PROXY_START};
    proxy_start_pack(&parcel, start);
    policy_input_add_to_parcel(task->order->input, &parcel);
    bool is_sent = parcel_send(task->proxy.process.channel, &parcel, error);
    provisions_release(&task->provisions);
    return is_sent;
}

bool task_start(struct task *task, const struct task_order *order, const int streams[static 3], struct error *error)
{
    task->order = order;
    task->lender.channel = task->helm.channel = task->proxy.process.channel;
    if (!task_log_check(order, error) ||
        !provisions_gather(event_get_base(task->tick), order, &task->provisions, error))
        return false;
    int link[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0)
        return error_set_errno(error, NULL, "cannot link the shim to the proxy");
    CLEANUP(fd_close) int shims_end = link[0];
    CLEANUP(fd_close) int proxys_end = link[1];
    if (!task_log_open(&task->log, order, task->outcome, error))
        return false;
    bool is_building = start_sandbox(task, streams, shims_end, error);
    if (!task_log_start(&task->log, order, task->outcome, error) || !is_building ||
        !instruct_proxy(task, proxys_end, error) ||
        !alerts_start(&task->provisions.alerts, &task->log.source, &(struct debt){.input = *order->input}, error)) {
        /* Or the shim would hold on to the streams. */
        wind_down(task);
        return false;
    }
    allotment_sweep(&task->allotment);
    if (event_add(task->proxy.readable, NULL) < 0 || event_add(task->shim.readable, NULL) < 0 ||
        event_add(task->tick, &(struct timeval){.tv_sec = TICK_S}) < 0)
        return error_set_errno(error, NULL, "cannot watch the task");
    return true;
}

void task_signal(struct task *task, int number)
{
    if (task->is_winding_down || (!task->is_running && (number == SIGTSTP || number == SIGCONT)))
        return;
    CLEANUP(parcel_free) struct parcel parcel = {.type = SANDBOX_SIGNAL};
    parcel_add_number(&parcel, number);
    if (task->is_running && parcel_send(task->shim.process.channel, &parcel, &(struct error){0}))
        return;
    if (!task->is_running) {
        task->was_called_off = true;
        task->outcome->ending.wait_status = W_EXITCODE(0, number);
    }
    wind_down(task);
}

void task_stop(struct task *task)
{
    task->outcome->was_stopped |= !task->is_winding_down;
    task_signal(task, SIGKILL);
}

void task_admit(struct task *task, int connection)
{
    if (!task->is_running || task->is_winding_down)
        return;
    helm_note(&task->helm, SPAN("exec"));
    struct parcel parcel = {.type = SANDBOX_GUEST};
    parcel_add_fd(&parcel, connection);
    if (!parcel_send(task->shim.process.channel, &parcel, &(struct error){0}))
        wind_down(task);
}

struct helm *task_helm(struct task *task)
{
    return &task->helm;
}

struct task_origin task_origin(const struct task *task)
{
    return (struct task_origin){task->started_us, task->first_link};
}

static void close_peer(struct peer *peer)
{
    end_process(&peer->process);
    if (peer->readable)
        event_free(peer->readable);
    fd_close(&peer->process.channel);
    parcel_free(&peer->incoming);
}

void task_end(struct task **pointer)
{
    struct task *task = *pointer;
    if (!task)
        return;
    close_peer(&task->shim);
    close_peer(&task->proxy);
    if (task->tick)
        event_free(task->tick);
    allotment_free(&task->allotment);
    lender_stop(&task->lender);
    helm_stop(&task->helm);
    provisions_free(&task->provisions);
    task->outcome->duration_us = clock_steady_us() - task->started_us;
    struct error error;
    if (!sentry_finish(&task->sentry, &error))
        outcome_fail(task->outcome, &error);
    if (!task_log_end(&task->log, task->outcome, &error))
        outcome_fail(task->outcome, &error);
    alerts_finish(&task->provisions.alerts, &task->outcome->undelivered);
    memory_free(pointer);
}
