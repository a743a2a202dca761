#include "gateway/keeper/foreground.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "gateway/keeper/fronts/sandbox.h"
#include "gateway/keeper/job.h"
#include "gateway/keeper/streams/streams.h"

struct foreground {
    struct job job;
    struct streams streams;
    int ending_signal; /* the last that would have ended a program */
    bool came_late;    /* too late for the workload to get it */
    bool is_asked_to_stop;
};

static void on_signal(struct job *job, int number)
{
    struct foreground *self = CONTAINER_OF(job, struct foreground, job);
    if (number == SIGWINCH) {
        terminal_order(&self->streams.terminal, TERMINAL_RESIZE);
        return;
    }
    if (number == SIGCONT) {
        terminal_order(&self->streams.terminal, TERMINAL_RESUME);
    } else if (number != SIGTSTP) {
        self->ending_signal = number;
        self->came_late = task_is_ending(job->task);
    }
    self->is_asked_to_stop = number == SIGTSTP;
    task_signal(job->task, number);
}

/* The shell watches us and not the workload, so we stop in its place. A Ctrl-Z that went to the workload's terminal
 * would have stopped our whole process group, a script that waits for us included. */
static void on_stopped(void *context)
{
    struct foreground *self = CONTAINER_OF(context, struct foreground, job);
    const struct terminal *terminal = &self->streams.terminal;
    bool has_keyboard = terminal->relay && terminal_is_foreground(terminal->keyboard);
    if (!has_keyboard && !self->is_asked_to_stop)
        return;
    terminal_order(terminal, TERMINAL_SUSPEND);
    struct sigaction caught;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &caught);
    kill(self->is_asked_to_stop ? getpid() : 0, SIGTSTP);
    sigaction(SIGTSTP, &caught, NULL);
    /* Where no shell could continue us, the kernel did not stop us, and no SIGCONT comes. */
    raise(SIGCONT);
}

static void on_relay_death(UNUSED int fd, UNUSED short what, void *context)
{
    struct job *job = context;
    struct error error;
    error_set(&error, "run the task again", "the task was stopped, since its terminal's relay was killed");
    outcome_fail(job->outcome, &error);
    task_signal(job->task, SIGKILL);
}

static void await_end(struct foreground *self)
{
    const struct terminal *terminal = &self->streams.terminal;
    terminal_order(terminal, TERMINAL_RESUME);
    struct event *relay_death =
        memory_require(event_new(self->job.events, terminal->orders, EV_READ, on_relay_death, &self->job));
    if (terminal->relay && event_add(relay_death, NULL) < 0)
        event_active(relay_death, EV_READ, 0);
    job_await(&self->job);
    event_free(relay_death);
}

/* A slow reader gets all the time it needs, unless a signal has asked for the end. */
static void finish_streams(struct foreground *self, struct outcome *outcome)
{
    if (!WIFSIGNALED(outcome->ending.wait_status) && !self->came_late)
        self->ending_signal = 0;
    bool is_finished;
    while (!(is_finished = streams_finish(&self->streams))) {
        if (self->ending_signal) {
            outcome->ending.wait_status = W_EXITCODE(0, self->ending_signal);
            break;
        }
        event_base_loop(self->job.events, EVLOOP_NONBLOCK);
    }
    if (is_finished) {
        wants_read_errors(&outcome->wants, tail_view(self->streams.errors));
        tail_free(&self->streams.errors);
    }
    struct error error;
    if (self->streams.failure) {
        error_set(&error, "send it somewhere that can take it all", "cannot write the workload's output: %s",
                  strerror(self->streams.failure));
        outcome_fail(outcome, &error);
    }
}

static void run_task(struct foreground *self, struct outcome *outcome)
{
    struct error error;
    bool has_streams = streams_open(&self->streams, &error);
    if (!has_streams)
        outcome_fail(outcome, &error);
    bool is_started = has_streams && job_start(&self->job);
    streams_let_go(&self->streams);
    if (is_started)
        await_end(self);
    finish_streams(self, outcome);
}

void foreground_run(const struct task_order *order, struct outcome *outcome)
{
    struct foreground self = {.job = {order, outcome, on_signal, .on_stopped = on_stopped}};
    if (job_open(&self.job, sandbox_front_new(order->shim, self.streams.inside)))
        run_task(&self, outcome);
    job_close(&self.job);
}
