#include "gateway/cli/command.h"

#include <unistd.h>

#include "base/file.h"

bool command_print(const struct buffer *text, struct error *error)
{
    return fd_write_all(STDOUT_FILENO, buffer_view(text)) || error_set_errno(error, NULL, "cannot write the output");
}
