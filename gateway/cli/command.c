#include "gateway/cli/command.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/file.h"

const struct command *const commands[] = {
    &run_command,
    &proxy_command,
    &attach_command,
    &serve_command,
    &check_command,
    &explain_command,
    &init_command,
    &learn_command,
    &schema_command,
    &presets_command,
    &doctor_command,
    &home_command,
    &budgets_command,
    &audit_command,
    &ps_command,
    &watch_command,
    &exec_command,
    &grant_command,
    &revoke_command,
    &approve_command,
    &refuse_command,
    &stop_command,
    NULL,
};

bool command_print(const struct buffer *text, struct error *error)
{
    return fd_write_all(STDOUT_FILENO, buffer_view(text)) || error_set_errno(error, NULL, "cannot write the output");
}

int command_catch_signals(const int *numbers, size_t count)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < count; i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}
