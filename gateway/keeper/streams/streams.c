#include "gateway/keeper/streams/streams.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static bool is_same_file(int one, int other)
{
    struct stat first, second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && file_is_same(&first, &second);
}

static bool open_stream(struct streams *streams, int fd, struct error *error)
{
    if (fd == STDERR_FILENO && is_same_file(STDOUT_FILENO, fd)) {
        streams->inside[fd] = fcntl(streams->inside[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
        return streams->inside[fd] >= 0 || error_set_errno(error, NULL, "cannot share a pipe");
    }
    if (fd == STDIN_FILENO)
        return pump_start_input(fd, &streams->pumps[fd], &streams->inside[fd], error);
    struct tail *tail = is_same_file(fd, STDERR_FILENO) ? streams->errors : NULL;
    return pump_start_output(fd, tail, &streams->pumps[fd], &streams->inside[fd], error);
}

bool streams_open(struct streams *out, struct error *error)
{
    *out = (struct streams){.inside = {-1, -1, -1}, .errors = tail_new()};
    if (!terminal_open(&out->terminal, out->inside, out->errors, error))
        return false;
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        if (out->inside[fd] < 0 && !open_stream(out, fd, error))
            return false;
    return true;
}

void streams_let_go(struct streams *streams)
{
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        fd_close(&streams->inside[fd]);
}

bool streams_finish(struct streams *streams)
{
    enum { PATIENCE_MS = 500 };
    bool is_finished = terminal_finish(&streams->terminal, PATIENCE_MS);
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        is_finished &= pump_finish(&streams->pumps[fd], PATIENCE_MS, &streams->failure);
    return is_finished;
}
