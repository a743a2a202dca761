#include "sandbox-shim/init.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/exec/exec_log.h"
#include "sandbox-shim/exec/guests.h"
#include "sandbox-shim/files/home.h"
#include "sandbox-shim/files/root.h"
#include "sandbox-shim/limits/watch.h"
#include "sandbox-shim/network/packets.h"
#include "sandbox-shim/obstacle.h"
#include "sandbox-shim/privileges.h"
#include "sandbox-shim/setting.h"
#include "sandbox-shim/workload.h"

enum { LINGER_MS = 5 };

struct init {
    const struct sandbox *sandbox;
    int proxy;
    int children; /* readable when one has ended */
    struct workload workload;
    struct packets packets;
    struct senders senders;
    struct exec_log exec_log;
    struct guests guests;
    int stage;
    struct limit_set limits;
    struct watch watch;
};

static bool watch_children(struct init *init, struct error *error)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    init->children = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
    return init->children >= 0 || error_set_errno(error, NULL, "cannot watch the workload");
}

static bool lost_keeper(struct error *error)
{
    return error_set(error, NULL, "the sandbox lost its link to lychgate");
}

static bool receive_limits(struct init *init, struct error *error)
{
    CLEANUP(fd_close) int channel = init->sandbox->spec->limits_channel;
    CLEANUP(parcel_free) struct parcel parcel = {0};
    if (parcel_receive(channel, SANDBOX_ANSWER_MAX_BYTES, &parcel) != PARCEL_READY || parcel.type != SANDBOX_LIMITS)
        return lost_keeper(error);
    limit_set_unpack(&parcel, &init->limits);
    return parcel_read_whole(&parcel) || lost_keeper(error);
}

/* All that can be done while the proxy is still starting. */
static bool build(struct init *init, struct error *error)
{
    const struct sandbox *sandbox = init->sandbox;
    if (sethostname(SANDBOX_HOST_NAME, strlen(SANDBOX_HOST_NAME)) != 0 || setdomainname("", 0) != 0)
        return obstacle_explain(error, "cannot name the sandbox");
    struct network network;
    if (!network_start(&sandbox->spec->addresses, sandbox->identity.gid, &network, error) ||
        !packets_start(&network, init->proxy, &init->packets, error) ||
        !network_hand_over(&network, sandbox->spec->localhost_ports, sandbox->spec->localhost_port_count, init->proxy,
                           error) ||
        !senders_start(init->proxy, &init->senders, error))
        return false;
    init->packets.senders = &init->senders;

    mode_t callers_mask = umask(0);
    bool is_entered = root_enter(&sandbox->plan, sandbox->spec->disk_bytes, &init->stage, error);
    umask(callers_mask);
    return is_entered &&
           (sandbox->spec->allows_nesting || setting_write("/proc/sys/user/max_user_namespaces", "0", error)) &&
           watch_children(init, error) && receive_limits(init, error) &&
           (sandbox->spec->lasting_home || workload_prepare(sandbox, &init->limits, &init->workload, error));
}

static bool start_when_told(struct init *init, struct error *error)
{
    CLEANUP(parcel_free) struct parcel parcel = {0};
    struct sandbox_files files;
    if (parcel_receive(SANDBOX_CHANNEL_FD, SANDBOX_ORDER_MAX_BYTES, &parcel) != PARCEL_READY ||
        !sandbox_files_unpack(&parcel, init->sandbox->arena, &files))
        return lost_keeper(error);
    mode_t callers_mask = umask(0);
    bool is_ready = root_seal(&files, init->sandbox->arena, error) && home_furnish(init->sandbox, error);
    umask(callers_mask);
    if (!is_ready ||
        (init->sandbox->spec->lasting_home &&
         !workload_prepare(init->sandbox, &init->limits, &init->workload, error)) ||
        !privileges_keep_supervising(error) || !workload_release(&init->workload, error))
        return false;
    init->exec_log = exec_log_start(init->workload.exec_listener, init->proxy);
    guests_start(&init->guests, init->sandbox, &init->limits, &init->workload, &init->exec_log);
    init->watch = watch_start(&init->limits, init->stage, init->proxy);
    return true;
}

static bool hear_keeper(struct init *init, struct error *error)
{
    CLEANUP(parcel_free) struct parcel parcel = {0};
    if (parcel_receive(SANDBOX_CHANNEL_FD, SANDBOX_ORDER_MAX_BYTES, &parcel) != PARCEL_READY)
        return lost_keeper(error);
    if (parcel.type == SANDBOX_GUEST)
        guests_admit(&init->guests, parcel_take_fd(&parcel));
    else
        workload_signal(&init->workload, (int)parcel_number_up_to(&parcel, NSIG - 1));
    return true;
}

static bool send_socket(const struct init *init, uint16_t port, struct error *error)
{
    CLEANUP(fd_close) int fd = network_connect_inside(port);
    struct parcel parcel = {.type = SANDBOX_SOCKET};
    if (fd >= 0)
        parcel_add_fd(&parcel, fd);
    return parcel_send(init->proxy, &parcel, error);
}

static bool hear_proxy(struct init *init, struct error *error)
{
    CLEANUP(parcel_free) struct parcel parcel = {0};
    switch (parcel_receive(init->proxy, sizeof(uint64_t), &parcel) == PARCEL_READY ? parcel.type : 0) {
    case SANDBOX_SOCKET_WANTED:
        return send_socket(init, (uint16_t)parcel_number(&parcel), error);
    case SANDBOX_LOG_FULL:
        return watch_hit(&init->watch, LIMIT_AUDIT, error);
    case SANDBOX_EXEC_RECORDED:
        exec_log_resume(&init->exec_log);
        return true;
    default:
        return error_set(error, NULL, "the proxy has stopped, so the workload was killed");
    }
}

static bool hear_children(struct init *init, struct error *error)
{
    struct signalfd_siginfo signal;
    /* Until it is reaped, it counts toward the limit on pids. */
    if (workload_is_zombie(&init->workload) && !watch_last_look(&init->watch, error))
        return false;
    bool is_stopped = read(init->children, &signal, sizeof signal) > 0 && workload_reap(&init->workload);
    /* It may have ended only while the others were being reaped. */
    if (init->workload.has_ended)
        return watch_last_look(&init->watch, error);
    return !is_stopped || parcel_send(SANDBOX_CHANNEL_FD, &(struct parcel){.type = SANDBOX_STOPPED}, error);
}

static bool hear_exec(struct init *init, struct error *error)
{
    return exec_log_report(&init->exec_log, init->exec_log.listener, error) && watch_before_exec(&init->watch, error);
}

static bool hear_guests(struct init *init, struct error *error)
{
    return guests_serve(&init->guests, error);
}

static bool hear_packets(struct init *init, struct error *error)
{
    return packets_serve(&init->packets, error);
}

static bool hear_tracer(struct init *init, UNUSED struct error *error)
{
    senders_answer(&init->senders);
    return true;
}

static bool hear_limits(struct init *init, struct error *error)
{
    return watch_look(&init->watch, error);
}

static bool take_turn(struct init *init, struct error *error)
{
    const struct {
        int fd;
        bool (*hear)(struct init *init, struct error *error);
    } sources[] = {
        {watch_fd(&init->watch), hear_limits},
        {SANDBOX_CHANNEL_FD, hear_keeper},
        {init->proxy, hear_proxy},
        {init->senders.channel, hear_tracer},
        {exec_log_fd(&init->exec_log), hear_exec},
        {guests_fd(&init->guests), hear_guests},
        {packets_fd(&init->packets), hear_packets},
        {init->children, hear_children},
    };
    struct pollfd watched[COUNT(sources)];
    for (size_t i = 0; i < COUNT(sources); i++)
        watched[i] = (struct pollfd){.fd = sources[i].fd, .events = POLLIN};
    int packets_ms = packets_timeout_ms(&init->packets), limits_ms = watch_timeout_ms(&init->watch);
    int timeout_ms = packets_ms >= 0 && packets_ms < limits_ms ? packets_ms : limits_ms;
    if (TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), timeout_ms)) < 0)
        return error_set_errno(error, NULL, "cannot watch the workload");
    for (size_t i = 0; i < COUNT(sources); i++) {
        /* A closed channel is readable too. The exec listener only hangs up, while the last process is exiting. */
        if (watched[i].revents == POLLHUP && watched[i].fd == init->exec_log.listener)
            fd_close(&init->exec_log.listener);
        if (watched[i].revents & POLLIN && !sources[i].hear(init, error))
            return false;
    }
    return (packets_ms != 0 || hear_packets(init, error)) && (limits_ms != 0 || hear_limits(init, error));
}

bool init_run(const struct sandbox *sandbox, struct error *error)
{
    struct init init = {.sandbox = sandbox, .proxy = sandbox->spec->proxy_channel, .senders.channel = -1};
    bool is_well = build(&init, error) && start_when_told(&init, error);
    while (is_well && (!init.workload.has_ended || watch_is_in_grace(&init.watch)))
        is_well = take_turn(&init, error);
    fd_close(&init.senders.channel);
    struct sandbox_ending ending = workload_finish(&init.workload);
    ending.hits = init.watch.hits;
    is_well = is_well && packets_finish(&init.packets, error);

    /* Exiting closes these too, but only after the kernel has taken the namespaces apart. */
    close(init.proxy);
    close_range(STDIN_FILENO, STDERR_FILENO, 0);
    CLEANUP(parcel_free) struct parcel parcel = {0};
    sandbox_ending_pack(&ending, &parcel);
    if (!is_well || !parcel_send(SANDBOX_CHANNEL_FD, &parcel, error))
        return false;
    /* Taking them apart would also take a CPU from the proxy and the keeper, whose ends the caller waits for. */
    poll(&(struct pollfd){.fd = SANDBOX_CHANNEL_FD}, 1, LINGER_MS);
    return true;
}
