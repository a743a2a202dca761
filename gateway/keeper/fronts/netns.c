#include "gateway/keeper/fronts/netns.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

int netns_open(const char *path, struct error *error)
{
    CLEANUP(fd_close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 && ioctl(fd, NS_GET_NSTYPE) == CLONE_NEWNET)
        return fd_take(&fd);
    static const char fix[] = "name a network namespace, as " NETNS_FOLDER "/NAME or /proc/PID/ns/net";
    if (fd >= 0)
        error_set(error, fix, "%s is not a network namespace", path);
    else
        error_set_errno(error, errno == EACCES ? "run this as root, or as the user whose container it is" : fix,
                        "cannot open %s", path);
    return -1;
}

bool netns_is_at(int fd, const char *path)
{
    struct stat held, found;
    if (stat(path, &found) != 0)
        return errno == EACCES;
    return fstat(fd, &held) == 0 && file_is_same(&held, &found);
}

/* As `ip netns add` leaves it. If that had to make it a mount point later, our names could no longer be removed. */
static bool share_folder(void)
{
    return (mkdir(NETNS_FOLDER, 0755) == 0 || errno == EEXIST) &&
           (mount("", NETNS_FOLDER, NULL, MS_SHARED | MS_REC, NULL) == 0 ||
            (mount(NETNS_FOLDER, NETNS_FOLDER, NULL, MS_BIND | MS_REC, NULL) == 0 &&
             mount("", NETNS_FOLDER, NULL, MS_SHARED | MS_REC, NULL) == 0));
}

bool netns_pin(int fd, const char *path, struct error *error)
{
    char source[sizeof "/proc/self/fd/2147483647"];
    snprintf(source, sizeof source, "/proc/self/fd/%d", fd);
    netns_unpin(path);
    return (share_folder() && mknod(path, S_IFREG, 0) == 0 && mount(source, path, NULL, MS_BIND, NULL) == 0) ||
           error_set_errno(error, NULL, "cannot mount its namespace on %s", path);
}

void netns_unpin(const char *path)
{
    umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW);
    unlink(path);
}
