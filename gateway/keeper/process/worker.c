#include "gateway/keeper/process/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/wary.h"

enum { LIMIT_S = 120, ANSWER_MAX_BYTES = 1 << 20, ANSWER_FD = STDERR_FILENO + 1 };

struct worker {
    struct worker_job job;
    struct child process;
    struct event *readable;
    struct parcel answer;
};

/* The keeper's handlers write to descriptors that are about to be closed. */
static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGPIPE || number == SIGXFSZ ? SIG_IGN : SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* A copy of a peer's channel or of the workload's output would hide the keeper's end from those who wait for it. */
static bool keep_only(int channel)
{
    int nothing = open("/dev/null", O_RDWR);
    return dup2(nothing, STDIN_FILENO) >= 0 && dup2(nothing, STDOUT_FILENO) >= 0 && dup2(channel, ANSWER_FD) >= 0 &&
           wary_close_range(ANSWER_FD + 1, ~0U);
}

bool worker_fork(struct child *out, struct error *error)
{
    CLEANUP(fd_close) int ours = -1;
    CLEANUP(fd_close) int theirs = -1;
    if (!parcel_open_channel(&ours, &theirs))
        return error_set_errno(error, NULL, "cannot make a channel");
    pid_t pid = fork();
    if (pid < 0)
        return error_set_errno(error, NULL, "cannot start a process");
    *out = (struct child){pid, fd_take(&ours)};
    if (pid)
        return true;
    setsid();
    reset_signals();
    if (!keep_only(fd_take(&theirs)))
        _exit(EXIT_FAILURE);
    out->channel = ANSWER_FD;
    return true;
}

/* With the command that it may be waiting for, since there may be no keeper left to do that. */
static void kill_own_group(UNUSED int number)
{
    kill(-getpid(), SIGKILL);
}

static _Noreturn void run(const struct worker_job *job, pid_t keeper)
{
    signal(SIGALRM, kill_own_group);
    alarm(LIMIT_S);
    if (!job->outlives_keeper && (prctl(PR_SET_PDEATHSIG, SIGALRM, 0, 0, 0) < 0 || getppid() != keeper))
        _exit(EXIT_FAILURE);
    struct parcel answer = {0};
    job->work(job->context, &answer);
    _exit(parcel_send(ANSWER_FD, &answer, &(struct error){0}) ? 0 : EXIT_FAILURE);
}

void worker_finish(struct worker **worker)
{
    if (!*worker)
        return;
    event_free((*worker)->readable);
    fd_close(&(*worker)->process.channel);
    child_reap((*worker)->process.pid);
    parcel_free(&(*worker)->answer);
    memory_free(worker);
}

void worker_cancel(struct worker **worker)
{
    if (!*worker)
        return;
    /* It may not have a group of its own yet. */
    kill((*worker)->process.pid, SIGKILL);
    kill(-(*worker)->process.pid, SIGKILL);
    worker_finish(worker);
}

static void on_readable(int fd, UNUSED short what, void *context)
{
    struct worker *worker = context;
    enum parcel_status status = parcel_poll(fd, ANSWER_MAX_BYTES, &worker->answer);
    if (status == PARCEL_PENDING)
        return;
    worker->job.done(worker->job.context, status == PARCEL_READY ? &worker->answer : NULL);
    /* After a good end, an agent that a secret's command has started may stay. */
    (status == PARCEL_READY ? worker_finish : worker_cancel)(&worker);
}

bool worker_start(struct event_base *events, const struct worker_job *job, struct worker **out, struct error *error)
{
    struct child process = {0};
    pid_t keeper = getpid();
    if (!worker_fork(&process, error))
        return false;
    if (!process.pid)
        run(job, keeper);
    struct worker *worker = *out = memory_new(sizeof *worker);
    worker->job = *job;
    worker->process = process;
    worker->readable =
        memory_require(event_new(events, worker->process.channel, EV_READ | EV_PERSIST, on_readable, worker));
    if (event_add(worker->readable, NULL) == 0)
        return true;
    error_set_errno(error, NULL, "cannot watch a process");
    worker_cancel(out);
    return false;
}
