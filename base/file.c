#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/random.h"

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

struct file_spare_name file_spare_name(void)
{
    uint64_t number;
    random_fill(&number, sizeof number);
    struct file_spare_name name;
    snprintf(name.text, sizeof name.text, ".lychgate-%016" PRIx64, number);
    return name;
}

static bool set_access(int draft, int folder, const char *path, enum file_manner manner)
{
    if (manner == FILE_PUBLIC)
        return fchmod(draft, 0644) == 0;
    if (manner != FILE_PRECIOUS)
        return true;
    struct stat old;
    /* Only root can give a file away. For anyone else it stays their own, and closed to others. */
    return fstatat(folder, path, &old, 0) == 0 &&
           (fchown(draft, old.st_uid, old.st_gid) < 0 || fchmod(draft, old.st_mode & ACCESSPERMS) == 0);
}

static const char *name_beside(const char *path, const char *name, struct arena *arena)
{
    const char *slash = strrchr(path, '/');
    return arena_printf(arena, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name).ptr;
}

int file_replace_and_open(int folder, const char *path, struct span content, enum file_manner manner)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const char *draft = name_beside(path, file_spare_name().text, &arena);
    mode_t mode = manner == FILE_ORDINARY ? DEFFILEMODE : 0600;
    CLEANUP(fd_close) int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return -1;
    if (!set_access(fd, folder, path, manner) || !fd_write_all(fd, content) ||
        (manner == FILE_PRECIOUS && fsync(fd) < 0) || renameat(folder, draft, folder, path) < 0) {
        int number = errno;
        unlinkat(folder, draft, 0);
        errno = number;
        return -1;
    }
    if (manner == FILE_PRECIOUS) {
        CLEANUP(fd_close) int parent = openat(folder, name_beside(path, ".", &arena), O_RDONLY | O_CLOEXEC);
        fsync(parent);
    }
    return fd_take(&fd);
}

bool file_replace(int folder, const char *path, struct span content, enum file_manner manner)
{
    CLEANUP(fd_close) int fd = file_replace_and_open(folder, path, content, manner);
    return fd >= 0;
}
