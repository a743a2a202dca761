/* `lychgate exec`: runs a second command in a running task's sandbox. */

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/sandbox_link.h"
#include "gateway/cli/command.h"
#include "gateway/cli/remote.h"
#include "gateway/keeper/control/runtime_folder.h"
#include "gateway/keeper/process/child.h"
#include "gateway/keeper/streams/streams.h"

static const int caught_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCONT, SIGWINCH};

/* 0 if none has come. */
static int take_signal(int signals)
{
    struct signalfd_siginfo caught;
    return read(signals, &caught, sizeof caught) > 0 ? (int)caught.ssi_signo : 0;
}

static bool send_command(int link, struct options *options, const struct streams *streams, struct error *error)
{
    const char *shell[] = {"sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"};
    struct string_list argv = {options->operands.items + 1, options->operands.count - 1};
    if (argv.count && strcmp(argv.items[0], "--") == 0)
        argv = (struct string_list){argv.items + 1, argv.count - 1};
    if (!argv.count)
        argv = (struct string_list){shell, COUNT(shell)};
    const char *kind = streams->terminal.relay ? getenv("TERM") : NULL;
    const char *variable = kind ? arena_printf(&options->arena, "TERM=%s", kind).ptr : NULL;

    CLEANUP(parcel_free) struct parcel parcel = {.type = SANDBOX_COMMAND};
    parcel_add_strings(&parcel, &argv);
    parcel_add_strings(&parcel, &(struct string_list){&variable, variable ? 1 : 0});
    for (size_t i = 0; i < STREAM_COUNT; i++)
        parcel_add_fd(&parcel, streams->inside[i]);
    return parcel_send(link, &parcel, error);
}

static void pass_signal(int link, int number, const struct terminal *terminal)
{
    if (number == SIGWINCH || number == SIGCONT) {
        terminal_order(terminal, number == SIGWINCH ? TERMINAL_RESIZE : TERMINAL_RESUME);
        return;
    }
    CLEANUP(parcel_free) struct parcel parcel = {.type = SANDBOX_SIGNAL};
    parcel_add_number(&parcel, number);
    /* A link that has closed is noticed where it is read. */
    UNUSED bool is_sent = parcel_send(link, &parcel, &(struct error){0});
}

static bool await_exit(int link, int signals, const struct terminal *terminal, int *status, struct error *error)
{
    terminal_order(terminal, TERMINAL_RESUME);
    CLEANUP(parcel_free) struct parcel parcel = {0};
    enum parcel_status heard;
    while ((heard = parcel_poll(link, SANDBOX_ANSWER_MAX_BYTES, &parcel)) == PARCEL_PENDING) {
        poll((struct pollfd[]){{link, .events = POLLIN}, {signals, .events = POLLIN}}, 2, -1);
        for (int number; (number = take_signal(signals));)
            pass_signal(link, number, terminal);
    }
    if (heard == PARCEL_CLOSED)
        return error_set(
            error, "`lychgate ps` shows whether it is running; only a task of `lychgate run` has a sandbox to enter",
            "the task did not see the command through");
    if (parcel.type != SANDBOX_EXITED) {
        parcel_error(&parcel, error);
        return false;
    }
    *status = child_exit_status((int)parcel_number_up_to(&parcel, UINT16_MAX));
    return true;
}

static bool finish_streams(struct streams *streams, int signals, struct error *error)
{
    while (!streams_finish(streams)) {
        int number = take_signal(signals);
        if (number && number != SIGWINCH && number != SIGCONT)
            _exit(child_exit_status(W_EXITCODE(0, number)));
    }
    tail_free(&streams->errors);
    return !streams->failure || error_set(error, "send it somewhere that can take it all",
                                          "cannot write the command's output: %s", strerror(streams->failure));
}

static bool execute(struct options *options, int *status, struct error *error)
{
    if (!options->operands.count)
        return error_set(error, "write lychgate exec TASK [COMMAND…]", "the task's name is missing");
    CLEANUP(remotes_free) struct remotes remotes = REMOTES_NONE;
    json_auto_t *task = NULL;
    const struct remote *remote = NULL;
    /* Asking first spares a wait without end for a task that is suspended. */
    if (!remotes_find(&remotes, options->operands.items[0], &remote, error) ||
        !remote_call(remote, (struct remote_call){"GET", .path = ""}, &task, error))
        return false;
    CLEANUP(fd_close) int link = runtime_folder_connect(remote->runtime_folder, remote->socket);
    CLEANUP(fd_close) int signals = command_catch_signals(caught_signals, COUNT(caught_signals));
    signal(SIGPIPE, SIG_IGN);
    if (link < 0 || signals < 0)
        return error_set_errno(error, NULL, "cannot reach the task %s", remote->task);

    struct streams streams;
    bool is_sent = streams_open(&streams, error) && send_command(link, options, &streams, error);
    streams_let_go(&streams);
    bool has_exited = is_sent && await_exit(link, signals, &streams.terminal, status, error);
    return finish_streams(&streams, signals, has_exited ? error : &(struct error){0}) && has_exited;
}

const struct command exec_command = {
    .name = "exec",
    .usage = "TASK [--] [COMMAND [ARGUMENT…]]",
    .summary = "Run a shell or another command in a running task's sandbox.",
    .groups = OPTIONS_COMMAND_LINE,
    .max_operands = SIZE_MAX,
    .run = execute,
};
