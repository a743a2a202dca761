/* Runs a command with an array of alerts on its standard input. */
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/audit/dump.h"
#include "gateway/keeper/alerts/sink.h"
#include "gateway/keeper/process/child.h"
#include "gateway/keeper/secrets/secret_command.h"

static bool prepare(struct sink *sink, struct error *error)
{
    const struct view *view = sink->setting->view;
    sink->command = secret_command_resolve(&sink->receiver->command, view);
    sink->environment = secret_command_environment(view);
    return secret_command_check(&sink->command, "the receiver", view, error) == SECRET_FOUND;
}

static enum sink_result send_alerts(struct sink *sink, const json_t *alerts, struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    dump_append(&text, alerts);
    buffer_append_byte(&text, '\n');
    /* Unlike a pipe, this never waits for the command to read. */
    CLEANUP(fd_close) int input = memfd_create("alerts", MFD_CLOEXEC);
    if (input < 0 || !fd_write_all(input, buffer_view(&text)) || lseek(input, 0, SEEK_SET) < 0) {
        error_set_errno(error, NULL, "cannot hold the command's input");
        return SINK_FAILED;
    }
    struct child_program program = {sink->command.items[0], sink->command.items, sink->environment,
                                    .output = -1,           .channel = -1,       .input = input};
    pid_t pid;
    if (!child_start(&program, &pid, error))
        return SINK_FAILED;
    CLEANUP(fd_close) int process = pidfd_open(pid, 0);
    if (poll(&(struct pollfd){process, POLLIN, 0}, 1, SINK_LIMIT_S * 1000) != 1)
        kill(pid, SIGKILL);
    int status = child_reap(pid);
    if (status == 0)
        return SINK_DELIVERED;
    error_set(error, NULL, "%s %s", program.path, child_describe(status).text);
    return SINK_FAILED;
}

const struct sink_kind command_sink = {prepare, send_alerts};
