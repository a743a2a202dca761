#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { READ_BYTES = 16 * 1024 };

void fd_close(int *fd)
{
    int number = errno;
    if (*fd >= 0)
        close(fd_take(fd));
    errno = number;
}

int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

bool fd_read_all(int fd, size_t max_bytes, struct buffer *out)
{
    for (size_t total = 0; total <= max_bytes;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(out, READ_BYTES), READ_BYTES));
        if (count <= 0)
            return count == 0;
        buffer_commit(out, count);
        total += count;
    }
    errno = EFBIG;
    return false;
}

bool fd_write_all(int fd, struct span bytes)
{
    while (bytes.len) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.ptr, bytes.len));
        if (count >= 0)
            bytes = span_skip(bytes, count);
        else if (errno != EAGAIN || TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1)) < 0)
            return false;
    }
    return true;
}

void file_require_resources(const char *path)
{
    if (errno != EMFILE && errno != ENFILE && errno != ENOMEM && errno != ENOSPC && errno != EDQUOT)
        return;
    struct error error;
    error_set_errno(&error, "free some of what has run out, or raise its limit", "cannot open %s", path);
    error_report(&error);
    _exit(EXIT_LYCHGATE_FAILED);
}

bool file_read(const char *path, size_t max_bytes, struct buffer *out, struct error *error)
{
    CLEANUP(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd >= 0 && fd_read_all(fd, max_bytes, out))
        return true;
    if (errno == EFBIG)
        return error_set(error, "check that this is the right file", "%s is larger than %zu bytes", path, max_bytes);
    return error_set_errno(error, "check that the file exists and that you can read it", "cannot read %s", path);
}
