#include "gateway/keeper/errand.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

enum { LIMIT_S = 120, ANSWER_MAX_BYTES = 1 << 20, ANSWER_FD = STDERR_FILENO + 1 };

struct errand {
    struct errand_job job;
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
           close_range(ANSWER_FD + 1, ~0U, 0) == 0;
}

bool errand_fork(struct child *out, struct error *error)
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
        _exit(EXIT_LYCHGATE_FAILED);
    out->channel = ANSWER_FD;
    return true;
}

static _Noreturn void run(const struct errand_job *job)
{
    alarm(LIMIT_S);
    struct parcel answer = {0};
    job->work(job->context, &answer);
    _exit(parcel_send(ANSWER_FD, &answer, &(struct error){0}) ? 0 : EXIT_LYCHGATE_FAILED);
}

void errand_finish(struct errand **errand)
{
    if (!*errand)
        return;
    event_free((*errand)->readable);
    fd_close(&(*errand)->process.channel);
    child_reap((*errand)->process.pid);
    parcel_free(&(*errand)->answer);
    memory_free(errand);
}

void errand_cancel(struct errand **errand)
{
    if (!*errand)
        return;
    /* It may not have a group of its own yet. */
    kill((*errand)->process.pid, SIGKILL);
    kill(-(*errand)->process.pid, SIGKILL);
    errand_finish(errand);
}

static void on_readable(int fd, UNUSED short what, void *context)
{
    struct errand *errand = context;
    enum parcel_status status = parcel_poll(fd, ANSWER_MAX_BYTES, &errand->answer);
    if (status == PARCEL_PENDING)
        return;
    errand->job.done(errand->job.context, status == PARCEL_READY ? &errand->answer : NULL);
    /* After a good end, an agent that a secret's command has started may stay. */
    (status == PARCEL_READY ? errand_finish : errand_cancel)(&errand);
}

bool errand_start(struct event_base *events, const struct errand_job *job, struct errand **out, struct error *error)
{
    struct child process = {0};
    if (!errand_fork(&process, error))
        return false;
    if (!process.pid)
        run(job);
    struct errand *errand = *out = memory_new(sizeof *errand);
    errand->job = *job;
    errand->process = process;
    errand->readable =
        memory_require(event_new(events, errand->process.channel, EV_READ | EV_PERSIST, on_readable, errand));
    if (event_add(errand->readable, NULL) == 0)
        return true;
    error_set_errno(error, NULL, "cannot watch a process");
    errand_cancel(out);
    return false;
}
