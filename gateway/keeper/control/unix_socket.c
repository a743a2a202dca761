#include "gateway/keeper/control/unix_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"

/* The folder's own path may be longer than an address can be. */
static struct sockaddr_un address_of(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name);
    return address;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int unix_socket_listen(int folder, const char *name, mode_t mode)
{
    /* It is hidden until it listens, or another task would take it for a dead one's. */
    uint32_t number;
    random_fill(&number, sizeof number);
    char hidden[sizeof ".new-01234567"];
    snprintf(hidden, sizeof hidden, ".new-%08" PRIx32, number);
    struct sockaddr_un address = address_of(folder, hidden);
    CLEANUP(fd_close) int fd = new_socket();
    if (fd < 0 || fchmod(fd, mode) < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    if (fchmodat(folder, hidden, mode, 0) == 0 && listen(fd, SOMAXCONN) == 0 &&
        renameat(folder, hidden, folder, name) == 0)
        return fd_take(&fd);
    int failure = errno;
    unlinkat(folder, hidden, 0);
    errno = failure;
    return -1;
}

int unix_socket_dial(const char *path)
{
    CLEANUP(fd_close) int file = open(path, O_PATH | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file);
    CLEANUP(fd_close) int fd = file < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                   fcntl(fd, F_SETFL, O_NONBLOCK) == 0
               ? fd_take(&fd)
               : -1;
}

int unix_socket_connect(int folder, const char *name)
{
    struct sockaddr_un address = address_of(folder, name);
    CLEANUP(fd_close) int fd = new_socket();
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? fd_take(&fd) : -1;
}

int unix_socket_dial_gateway(const char *path, struct error *error)
{
    int fd = unix_socket_dial(path);
    if (fd < 0)
        error_set_errno(error, "give the path that `listen:` names in the config of a running `lychgate serve`",
                        "cannot reach the gateway at %s", path);
    return fd;
}

bool unix_socket_read_peer(int fd, struct ucred *out)
{
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, out, &(socklen_t){sizeof *out}) == 0;
}
