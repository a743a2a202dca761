#include "sandbox-shim/files/replica.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum { BYTES_PER_ENTRY = 4096, READING = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, ONLY_MEASURE = -1 };

bool replica_write(int from, int folder, const char *name, mode_t mode)
{
    CLEANUP(fd_close) int to = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    ssize_t count = to < 0 ? -1 : 1;
    while (count > 0)
        count = sendfile(to, from, NULL, INT_MAX);
    return count == 0;
}

static bool walk(int from, const char *name, int to, uint64_t *bytes_left);

static bool copy_folder(int from, int to, const char *name, mode_t mode, uint64_t *bytes_left)
{
    CLEANUP(fd_close) int copy = mkdirat(to, name, mode) == 0 ? openat(to, name, O_PATH | O_CLOEXEC) : -1;
    return copy >= 0 && walk(from, name, copy, bytes_left);
}

static bool copy_link(int from, int to, const char *name)
{
    char target[PATH_MAX] = {0};
    return readlinkat(from, name, target, sizeof target - 1) >= 0 && symlinkat(target, to, name) == 0;
}

static bool copy_file(int from, int to, const char *name, const struct stat *status)
{
    mode_t mode = status->st_mode & ACCESSPERMS;
    CLEANUP(fd_close) int file = S_ISREG(status->st_mode) ? openat(from, name, READING) : -1;
    if (file >= 0)
        return replica_write(file, to, name, mode);
    return (!S_ISREG(status->st_mode) || errno == EACCES) && mknodat(to, name, S_IFREG, 0) == 0;
}

static bool visit(int from, int to, const char *name, uint64_t *bytes_left)
{
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || errno == EACCES;
    if (__builtin_sub_overflow(*bytes_left, (uint64_t)status.st_size + BYTES_PER_ENTRY, bytes_left)) {
        errno = EFBIG;
        return false;
    }
    if (to == ONLY_MEASURE)
        return !S_ISDIR(status.st_mode) || walk(from, name, ONLY_MEASURE, bytes_left);

    bool is_copied = S_ISDIR(status.st_mode)   ? copy_folder(from, to, name, status.st_mode & ACCESSPERMS, bytes_left)
                     : S_ISLNK(status.st_mode) ? copy_link(from, to, name)
                                               : copy_file(from, to, name, &status);
    if (!is_copied)
        return errno == ENOENT;
    /* We can read more than the workload, but only of owners who are mapped here. Theirs must stay theirs. */
    return utimensat(to, name, (struct timespec[]){status.st_atim, status.st_mtim}, AT_SYMLINK_NOFOLLOW) == 0 &&
           (fchownat(to, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) == 0 || errno == EINVAL);
}

static bool walk(int from, const char *name, int to, uint64_t *bytes_left)
{
    CLEANUP(fd_close) int fd = openat(from, name, READING | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return errno == EACCES || errno == ENOENT;
    fd_take(&fd);
    const struct dirent *entry;
    do {
        errno = 0;
        entry = readdir(folder);
    } while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
                       visit(dirfd(folder), to, entry->d_name, bytes_left)));
    int failure = errno;
    closedir(folder);
    errno = failure;
    return !entry && !failure;
}

bool replica_reserve(int source, uint64_t *bytes_left)
{
    uint64_t left = *bytes_left;
    if (!walk(source, ".", ONLY_MEASURE, &left))
        return false;
    *bytes_left = left;
    return true;
}

bool replica_make(int source, const char *target)
{
    CLEANUP(fd_close) int to = open(target, O_PATH | O_CLOEXEC);
    return to >= 0 && walk(source, ".", to, &(uint64_t){UINT64_MAX});
}
