#include "gateway/keeper/foreground.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/control/control.h"
#include "gateway/keeper/streams.h"
#include "gateway/keeper/task.h"

enum { OUTPUT_PATIENCE_MS = 500 };

static const int caught_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                     SIGUSR2, SIGALRM, SIGTSTP, SIGCONT, SIGWINCH};

struct foreground {
    struct event_base *events;
    struct event *signals[COUNT(caught_signals)];
    struct outcome *outcome;
    struct task *task;
    const struct task_order *order;
    struct control *control;
    struct streams streams;
    int ending_signal; /* the last that would have ended a program */
    bool is_asked_to_stop, had_terminal, is_over;
};

static bool has_controlling_terminal(void)
{
    CLEANUP(fd_close) int fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0;
}

/* A terminal that closes sends SIGHUP too, and that must still end the task. */
static bool means_reload(const struct foreground *job, int number)
{
    return number == SIGHUP && job->order->input->path && (!job->had_terminal || has_controlling_terminal());
}

static void on_signal(int number, UNUSED short what, void *context)
{
    struct foreground *job = context;
    if (!job->task)
        return;
    if (!job->is_over && means_reload(job, number)) {
        helm_reload(task_helm(job->task), job->order);
        return;
    }
    if (number == SIGWINCH) {
        terminal_order(&job->streams.terminal, TERMINAL_RESIZE);
        return;
    }
    if (number == SIGCONT)
        terminal_order(&job->streams.terminal, TERMINAL_RESUME);
    else if (number != SIGTSTP)
        job->ending_signal = number;
    job->is_asked_to_stop = number == SIGTSTP;
    task_signal(job->task, number);
}

/* The shell watches us and not the workload, so we stop in its place. A Ctrl-Z that went to the workload's terminal
 * would have stopped our whole process group, a script that waits for us included. */
static void on_stopped(void *context)
{
    struct foreground *job = context;
    const struct terminal *terminal = &job->streams.terminal;
    bool has_keyboard = terminal->relay && terminal_is_foreground(terminal->keyboard);
    if (!has_keyboard && !job->is_asked_to_stop)
        return;
    terminal_order(terminal, TERMINAL_SUSPEND);
    struct sigaction caught;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &caught);
    kill(job->is_asked_to_stop ? getpid() : 0, SIGTSTP);
    sigaction(SIGTSTP, &caught, NULL);
    /* Where no shell could continue us, the kernel did not stop us, and no SIGCONT comes. */
    raise(SIGCONT);
}

static void on_over(void *context)
{
    event_base_loopbreak(((struct foreground *)context)->events);
}

static void on_relay_death(UNUSED int fd, UNUSED short what, void *context)
{
    struct foreground *job = context;
    struct error error;
    error_set(&error, "run the task again", "the task was stopped, since its terminal's relay was killed");
    outcome_fail(job->outcome, &error);
    task_signal(job->task, SIGKILL);
}

static bool catch_signals(struct foreground *job, struct error *error)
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

static bool await_end(struct foreground *job, struct error *error)
{
    const struct terminal *terminal = &job->streams.terminal;
    terminal_order(terminal, TERMINAL_RESUME);
    struct event *relay_death = memory_require(event_new(job->events, terminal->orders, EV_READ, on_relay_death, job));
    bool is_over = (!terminal->relay || event_add(relay_death, NULL) == 0) && event_base_dispatch(job->events) == 0;
    event_free(relay_death);
    return is_over || error_set_errno(error, NULL, "cannot watch the task");
}

/* A slow reader gets all the time it needs, unless a signal has asked for the end. */
static void finish_streams(struct foreground *job, struct outcome *outcome)
{
    if (!WIFSIGNALED(outcome->ending.wait_status))
        job->ending_signal = 0;
    bool is_finished;
    while (!(is_finished = streams_finish(&job->streams, OUTPUT_PATIENCE_MS))) {
        if (job->ending_signal) {
            outcome->ending.wait_status = W_EXITCODE(0, job->ending_signal);
            break;
        }
        event_base_loop(job->events, EVLOOP_NONBLOCK);
    }
    if (is_finished) {
        wants_read_errors(&outcome->wants, tail_view(job->streams.errors));
        tail_free(&job->streams.errors);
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
    job->order = order;
    job->had_terminal = has_controlling_terminal();
    job->control = is_started ? control_open(job->events, job->task, order, outcome) : NULL;
    if (!is_started || !await_end(job, &error))
        outcome_fail(outcome, &error);
    job->is_over = true;
    finish_streams(job, outcome);
    task_end(&job->task);
    control_close(&job->control);
}

void foreground_run(const struct task_order *order, struct outcome *outcome)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* If the caller ignored it, the kernel would throw our children's statuses away. */
    signal(SIGCHLD, SIG_DFL);

    struct foreground job = {.events = memory_require(event_base_new()), .outcome = outcome};
    struct error error;
    if (task_new(job.events, &(struct task_listener){on_over, on_stopped, &job}, outcome, &job.task, &error))
        run_task(&job, order, outcome);
    else
        outcome_fail(outcome, &error);
    for (size_t i = 0; i < COUNT(job.signals) && job.signals[i]; i++)
        event_free(job.signals[i]);
    event_base_free(job.events);
}
