#include "gateway/cli/command.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/file.h"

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
