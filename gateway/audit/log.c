#include "gateway/audit/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

bool audit_log_open(const char *path, struct audit_log *out, struct error *error)
{
    /* O_NONBLOCK keeps a FIFO from holding up the open. It means nothing to a regular file. */
    CLEANUP(fd_close)
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 && errno == ELOOP)
        return error_set(error, NULL, "the audit log %s is a symbolic link", path);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set_errno(error, NULL, "cannot open the audit log %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, NULL, "the audit log %s is not a regular file", path);

    char same_file[sizeof "/proc/self/fd/2147483647"];
    snprintf(same_file, sizeof same_file, "/proc/self/fd/%d", fd);
    CLEANUP(fd_close) int read_fd = open(same_file, O_RDONLY | O_CLOEXEC);
    if (read_fd < 0 || lseek(read_fd, status.st_size, SEEK_SET) < 0)
        return error_set_errno(error, NULL, "cannot read the audit log %s", path);
    *out = (struct audit_log){.append_fd = fd_take(&fd), .read_fd = fd_take(&read_fd)};
    return true;
}

/* The file's size if its last line lacks a newline, and otherwise 0. */
static off_t torn_size(int fd)
{
    struct stat status;
    char last;
    bool is_torn = fstat(fd, &status) == 0 && pread(fd, &last, 1, status.st_size - 1) == 1 && last != '\n';
    return is_torn ? status.st_size : 0;
}

bool audit_log_mend(const struct audit_log *log, struct error *error)
{
    /* Another task's write shows page by page while it is under way. Setting the mode to what it is waits for the
     * inode's lock, which that write holds, so a size that is the same afterwards belongs to a line that is torn. */
    for (off_t size, before = 0; (size = torn_size(log->read_fd)); before = size) {
        if (size == before)
            return fd_write_all(log->append_fd, SPAN("\n")) ||
                   error_set_errno(error, "make room for it", "cannot write the audit log");
        struct stat status;
        if (fstat(log->append_fd, &status) == 0)
            fchmod(log->append_fd, status.st_mode & ALLPERMS);
    }
    return true;
}

void audit_log_close(struct audit_log *log)
{
    fd_close(&log->append_fd);
    fd_close(&log->read_fd);
}
