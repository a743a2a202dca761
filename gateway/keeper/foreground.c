#include "gateway/keeper/foreground.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "gateway/keeper/streams.h"
#include "gateway/keeper/task.h"

enum { OUTPUT_PATIENCE_MS = 500 };

static const int passed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

struct foreground {
    struct event_base *events;
    struct event *signals[COUNT(passed_signals)];
    struct task *task;
    struct streams streams;
    int last_signal;
};

static void on_signal(int number, UNUSED short what, void *context)
{
    struct foreground *job = context;
    job->last_signal = number;
    task_signal(job->task, number);
}

static void on_over(void *context)
{
    event_base_loopbreak(((struct foreground *)context)->events);
}

static bool catch_signals(struct foreground *job, struct error *error)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    struct sigaction hang_up;
    sigaction(SIGHUP, NULL, &hang_up);
    for (size_t i = 0; i < COUNT(passed_signals); i++) {
        job->signals[i] = memory_require(evsignal_new(job->events, passed_signals[i], on_signal, job));
        bool is_under_nohup = passed_signals[i] == SIGHUP && hang_up.sa_handler == SIG_IGN;
        if (!is_under_nohup && evsignal_add(job->signals[i], NULL) < 0)
            return error_set_errno(error, NULL, "cannot catch signals");
    }
    return true;
}

/* A slow reader gets all the time it needs, unless a signal has asked for the end. */
static void finish_streams(struct foreground *job, struct outcome *outcome)
{
    if (!WIFSIGNALED(outcome->ending.wait_status))
        job->last_signal = 0;
    while (!streams_finish(&job->streams, OUTPUT_PATIENCE_MS)) {
        if (job->last_signal) {
            outcome->ending.wait_status = W_EXITCODE(0, job->last_signal);
            break;
        }
        event_base_loop(job->events, EVLOOP_NONBLOCK);
    }
    struct error error;
    if (job->streams.failure) {
        error_set(&error, "send it somewhere that can take it all", "cannot write the workload's output: %s",
                  strerror(job->streams.failure));
        outcome_fail(outcome, &error);
    }
}

static void run_task(struct foreground *job, const struct task_order *order, struct outcome *outcome)
{
    struct error error;
    bool is_started = streams_open(&job->streams, &error) && catch_signals(job, &error) &&
                      task_start(job->task, order, job->streams.inside, &error);
    streams_let_go(&job->streams);
    if (!is_started ||
        (event_base_dispatch(job->events) < 0 && !error_set_errno(&error, NULL, "cannot watch the task")))
        outcome_fail(outcome, &error);
    finish_streams(job, outcome);
    task_end(&job->task);
}

void foreground_run(const struct task_order *order, struct outcome *outcome)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* If the caller ignored it, the kernel would throw our children's statuses away. */
    signal(SIGCHLD, SIG_DFL);

    struct foreground job = {.events = memory_require(event_base_new())};
    struct error error;
    if (task_new(job.events, &(struct task_listener){on_over, &job}, outcome, &job.task, &error))
        run_task(&job, order, outcome);
    else
        outcome_fail(outcome, &error);
    for (size_t i = 0; i < COUNT(job.signals) && job.signals[i]; i++)
        event_free(job.signals[i]);
    event_base_free(job.events);
}
