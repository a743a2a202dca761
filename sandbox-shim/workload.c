#include "sandbox-shim/workload.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/filter.h"
#include "sandbox-shim/limits/enforcers.h"
#include "sandbox-shim/privileges.h"
#include "sandbox-shim/second_wall.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* On the gate: the process sends one of the first two, and pid 1 the last. */
enum { GATE_READY = 1, GATE_FAILED, GATE_OPEN };

/* Ignored and blocked signals would pass through exec. */
static void reset_signals(void)
{
    signal(SIGTTOU, SIG_DFL);
    /* glibc's posix_spawn() leaves its own signals ignored, and sigaction() refuses them. Zeros are the default. */
    for (int number = __SIGRTMIN; number < SIGRTMIN; number++)
        syscall(SYS_rt_sigaction, number, &(struct sigaction){0}, NULL, NSIG / CHAR_BIT);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The session is pid 1's, as it would be a shell's: the kernel lets Ctrl-Z stop only a group whose parent is in its
 * session. Pid 1 keeps the terminal as its standard input, to ask which group is in the foreground. */
static bool start_session(const struct sandbox_spec *spec, struct error *error)
{
    if (setsid() < 0)
        return error_set_errno(error, NULL, "cannot give the workload a session");
    for (size_t i = 0; i < COUNT(spec->streams); i++)
        if (isatty(spec->streams[i]))
            return (dup2(spec->streams[i], STDIN_FILENO) == 0 && ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0) ||
                   error_set_errno(error, NULL, "cannot give the workload its terminal");
    return true;
}

/* The standard input that it inherits is the workload's terminal. */
static bool start_guest_session(const struct sandbox_spec *spec, struct error *error)
{
    return dup2(spec->streams[0], STDIN_FILENO) == 0
               ? start_session(spec, error)
               : error_set_errno(error, NULL, "cannot give the command its input");
}

static bool take_streams(const struct sandbox_spec *spec, struct error *error)
{
    /* A process in the background would be stopped for claiming the terminal. */
    signal(SIGTTOU, SIG_IGN);
    if ((getsid(0) != getpid() && setpgid(0, 0) != 0) ||
        (isatty(STDIN_FILENO) && tcsetpgrp(STDIN_FILENO, getpid()) != 0))
        return error_set_errno(error, NULL, "cannot put the workload in the foreground");
    reset_signals();
    for (int i = 0; i < (int)COUNT(spec->streams); i++)
        if (dup2(spec->streams[i], i) < 0)
            return error_set_errno(error, NULL, "cannot give the workload its standard streams");
    return true;
}

static enum filter_kind choose_filter(const struct sandbox *sandbox)
{
    if (!sandbox->spec->allows_nesting)
        return FILTER_PLAIN;
    for (size_t i = 0; i < sandbox->plan.count && sandbox->identity.is_privileged; i++)
        if (sandbox->plan.steps[i].kind == STEP_READ_WRITE)
            return FILTER_NESTING_AS_ROOT;
    return FILTER_NESTING;
}

static bool confine(const struct sandbox *sandbox, bool is_first, int *exec_listener, struct error *error)
{
    const struct sandbox_spec *spec = sandbox->spec;
    if (!take_streams(spec, error) || !privileges_drop_all(error))
        return false;
    if (chdir(spec->workdir) != 0)
        return error_set_errno(error, "start from a folder that you may read, or pass --no-workdir",
                               "cannot enter %s in the sandbox", spec->workdir);
    return (!is_first || second_wall_add_rules(sandbox, error)) && landlock_enforce(&sandbox->second_wall, error) &&
           filter_install(choose_filter(sandbox), exec_listener, error);
}

static _Noreturn void run_command(const struct sandbox_spec *spec)
{
    const char *name = spec->argv.items[0];
    environ = (char **)spec->environment.items;
    execvp(name, (char *const *)spec->argv.items);

    struct error error;
    bool is_missing = errno == ENOENT || errno == ENOTDIR;
    if (!is_missing)
        error_set_errno(&error, NULL, "%s", name);
    else if (access(name, F_OK) == 0 && strchr(name, '/'))
        error_set(&error, "mount the interpreter that its first line names", "%s: interpreter not found", name);
    else
        error_set(&error, "check its name, and that the host has it on PATH", "%s: command not found", name);
    error_report(&error);
    _exit(is_missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static _Noreturn void become_workload(const struct sandbox *sandbox, const struct limit_set *limits, bool is_first,
                                      int gate)
{
    struct error error;
    int exec_listener = -1;
    bool is_confined = enforcers_apply(limits, is_first, &error) &&
                       (is_first || start_guest_session(sandbox->spec, &error)) &&
                       confine(sandbox, is_first, &exec_listener, &error);
    struct parcel report = {.type = is_confined ? GATE_READY : GATE_FAILED};
    if (is_confined)
        parcel_add_fd(&report, exec_listener);
    else
        parcel_add_error(&report, &error);
    struct parcel order = {0};
    if (!parcel_send(gate, &report, &error) || !is_confined || parcel_receive(gate, 0, &order) != PARCEL_READY)
        _exit(EXIT_LYCHGATE_FAILED);
    /* Pid 1 must be able to read the first exec, like any other. That also opens the process to a workload that is
     * already running, so none of pid 1's descriptors may be left in it. */
    if (close_range(COUNT(sandbox->spec->streams), ~0U, 0) != 0 || prctl(PR_SET_DUMPABLE, 1) != 0)
        _exit(EXIT_LYCHGATE_FAILED);
    run_command(sandbox->spec);
}

static bool spawn(const struct sandbox *sandbox, const struct limit_set *limits, bool is_first, struct workload *out,
                  struct error *error)
{
    int gate[2];
    pid_t pid = parcel_open_channel(&gate[0], &gate[1]) ? fork() : -1;
    if (pid < 0)
        return error_set_errno(error, "check the limits on your processes and open files", "cannot start the workload");
    if (pid == 0) {
        close(gate[0]);
        become_workload(sandbox, limits, is_first, gate[1]);
    }
    close(gate[1]);
    *out = (struct workload){.pid = pid, .gate = gate[0], .exec_listener = -1};
    return true;
}

bool workload_prepare(const struct sandbox *sandbox, const struct limit_set *limits, struct workload *out,
                      struct error *error)
{
    if (!start_session(sandbox->spec, error) || !spawn(sandbox, limits, true, out, error))
        return false;
    for (size_t i = 0; i < COUNT(sandbox->spec->streams); i++)
        close(sandbox->spec->streams[i]);
    return true;
}

bool workload_prepare_guest(const struct sandbox *sandbox, const struct limit_set *limits, struct workload *out,
                            struct error *error)
{
    return spawn(sandbox, limits, false, out, error);
}

bool workload_release(struct workload *workload, struct error *error)
{
    CLEANUP(fd_close) int gate = fd_take(&workload->gate);
    CLEANUP(parcel_free) struct parcel report = {0};
    if (parcel_receive(gate, SANDBOX_ANSWER_MAX_BYTES, &report) != PARCEL_READY)
        return error_set(error, NULL, "the workload's process died before it was confined");
    if (report.type != GATE_READY) {
        parcel_error(&report, error);
        return false;
    }
    workload->exec_listener = parcel_take_fd(&report);
    return parcel_send(gate, &(struct parcel){.type = GATE_OPEN}, error);
}

void workload_signal(const struct workload *workload, int number)
{
    bool is_key = number == SIGINT || number == SIGQUIT || number == SIGTSTP;
    pid_t foreground = is_key ? tcgetpgrp(STDIN_FILENO) : -1;
    if (kill(foreground > 1 ? -foreground : -workload->pid, number) != 0)
        kill(workload->pid, number);
}

bool workload_is_zombie(const struct workload *workload)
{
    siginfo_t end = {0};
    waitid(P_PID, workload->pid, &end, WEXITED | WNOHANG | WNOWAIT);
    return end.si_pid != 0;
}

static void reap(struct workload *workload, int options)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, options | __WALL)) > 0;) {
        /* A process that asks its parent to trace it would stay stopped. */
        if (WIFSTOPPED(status))
            ptrace(PTRACE_DETACH, pid, NULL, NULL);
        else if (pid == workload->pid && !workload->has_ended) {
            workload->has_ended = true;
            workload->wait_status = status;
        } else if (workload->on_other_end)
            workload->on_other_end(workload->context, pid, status);
    }
}

bool workload_reap(struct workload *workload)
{
    siginfo_t stop = {0};
    waitid(P_PID, workload->pid, &stop, WSTOPPED | WNOHANG);
    if (stop.si_code == CLD_TRAPPED)
        ptrace(PTRACE_DETACH, workload->pid, NULL, NULL);
    reap(workload, WNOHANG);
    return stop.si_code == CLD_STOPPED;
}

static uint64_t microseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000 + time.tv_usec;
}

struct sandbox_ending workload_finish(struct workload *workload)
{
    kill(-1, SIGKILL);
    reap(workload, 0);
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return (struct sandbox_ending){.wait_status = workload->wait_status,
                                   .cpu_us = microseconds(usage.ru_utime) + microseconds(usage.ru_stime),
                                   .peak_memory_bytes = (uint64_t)usage.ru_maxrss * 1024};
}
