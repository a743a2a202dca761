#include "gateway/keeper/job.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/control/control.h"

static const int caught_signals[JOB_SIGNAL_COUNT] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                                     SIGUSR2, SIGALRM, SIGTSTP, SIGCONT, SIGWINCH};

static bool has_controlling_terminal(void)
{
    CLEANUP(fd_close) int fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0;
}

/* A terminal that closes sends SIGHUP too, and that must still end the task. */
static bool means_reload(const struct job *job, int number)
{
    bool has_own_file = job->order->input->path && !job->order->gateway;
    return number == SIGHUP && has_own_file && (!job->had_terminal || has_controlling_terminal());
}

static void on_signal(int number, UNUSED short what, void *context)
{
    struct job *job = context;
    if (!job->task)
        return;
    if (!job->is_over && means_reload(job, number))
        steering_queue_reload(task_steering(job->task), job->order);
    else
        job->on_signal(job, number);
}

static bool catch_signals(struct job *job, struct error *error)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    struct sigaction hang_up;
    sigaction(SIGHUP, NULL, &hang_up);
    for (size_t i = 0; i < COUNT(caught_signals); i++) {
        job->signals[i] = memory_require(evsignal_new(job->events, caught_signals[i], on_signal, job));
        bool is_under_nohup = caught_signals[i] == SIGHUP && hang_up.sa_handler == SIG_IGN;
        if (!is_under_nohup && evsignal_add(job->signals[i], NULL) < 0)
            return error_set_errno(error, NULL, "cannot catch signals");
    }
    return true;
}

static void on_over(void *context)
{
    event_base_loopbreak(((struct job *)context)->events);
}

static bool fail(struct job *job, const struct error *error)
{
    outcome_fail(job->outcome, error);
    job->is_over = true;
    return false;
}

static void on_record(void *context, struct span record)
{
    control_hear(((struct job *)context)->control, record);
}

bool job_open(struct job *job, struct front *front)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    job->events = memory_require(event_base_new());
    struct task_listener listener = {on_over, job->on_stopped, job, on_record};
    struct error error;
    return task_new(job->events, job->order, front, &listener, job->outcome, &job->task, &error) || fail(job, &error);
}

static void give_memory_back(UNUSED int fd, UNUSED short what, UNUSED void *context)
{
    malloc_trim(0);
}

bool job_start(struct job *job)
{
    struct error error;
    if (!catch_signals(job, &error) || !task_open(job->task, &error) || !task_launch(job->task, &error)) {
        /* Or a shim would hold on to the workload's streams. */
        task_wind_down(job->task);
        return fail(job, &error);
    }
    /* Most of what the start has used is free again, and a short task should not pay for returning it. */
    event_base_once(job->events, -1, EV_TIMEOUT, give_memory_back, NULL, &(struct timeval){.tv_sec = 1});
    job->had_terminal = has_controlling_terminal();
    job->control = control_open(job->events, job->task, job->order, job->outcome);
    return true;
}

void job_await(struct job *job)
{
    struct error error;
    if (event_base_dispatch(job->events) != 0) {
        error_set_errno(&error, NULL, "cannot watch the task");
        outcome_fail(job->outcome, &error);
    }
    job->is_over = true;
}

void job_close(struct job *job)
{
    /* The handlers are about to go, and a signal that asks for the end must not cost the result. */
    sigset_t ending;
    sigemptyset(&ending);
    for (size_t i = 0; i < COUNT(caught_signals); i++)
        sigaddset(&ending, caught_signals[i]);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    task_end(&job->task);
    control_close(&job->control);
    for (size_t i = 0; i < COUNT(job->signals) && job->signals[i]; i++)
        event_free(job->signals[i]);
    event_base_free(job->events);
}

static void end_on_signal(struct job *job, int number)
{
    if (number == SIGTSTP) {
        raise(SIGSTOP);
    } else if (number != SIGCONT && number != SIGWINCH) {
        job->outcome->was_dismissed = true;
        task_wind_down(job->task);
    }
}

void job_run(const struct task_order *order, struct front *front, struct outcome *outcome)
{
    struct job job = {order, outcome, .on_signal = end_on_signal};
    if (job_open(&job, front) && job_start(&job))
        job_await(&job);
    job_close(&job);
}
