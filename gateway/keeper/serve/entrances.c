#include "gateway/keeper/serve/entrances.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/keeper/control/unix_socket.h"
#include "gateway/net/listener.h"

enum { OPEN_TO_ALL = 0666 };

#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83
#endif

static bool check_vacant(const char *path, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, "remove it, or name another path", "%s is there already, and is no socket", path);
    CLEANUP(fd_close) int probe = unix_socket_dial(path);
    return (probe < 0 && errno == ECONNREFUSED) ||
           error_set(error, "stop that one first, or name another path", "another program listens on %s", path);
}

static bool open_local(const char *path, int *out, struct error *error)
{
    if (!check_vacant(path, error))
        return false;
    CLEANUP(arena_free) struct arena arena = {0};
    const char *name = strrchr(path, '/') + 1;
    CLEANUP(fd_close)
    int folder = open(arena_copy(&arena, (struct span){path, name - path}).ptr, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *out = folder < 0 ? -1 : unix_socket_listen(folder, name, OPEN_TO_ALL);
    /* No client has descriptors to pass. Before Linux 6.16 this fails, and base/wary.h is the only defence. */
    if (*out >= 0)
        setsockopt(*out, SOL_SOCKET, SO_PASSRIGHTS, &(int){0}, sizeof(int));
    return *out >= 0 || error_set_errno(error, "name a path in a folder that the gateway's user can write",
                                        "cannot listen on %s", path);
}

bool entrances_open(const struct config *config, struct acceptor *acceptor, size_t *open_count, struct error *error)
{
    for (*open_count = 0; *open_count < config->entrance_count; ++*open_count) {
        const struct config_entrance *entrance = &config->entrances[*open_count];
        uint16_t port = entrance->tcp.port;
        int fd = -1;
        if (!(entrance->is_local ? open_local(entrance->text, &fd, error)
                                 : listener_bind(&entrance->tcp.address, &port, &fd, error)))
            return error_wrap(error, "%s", entrance->place);
        acceptor_listen(acceptor, fd, entrance->is_local);
    }
    return true;
}

void entrances_remove(const struct config *config, size_t open_count)
{
    for (size_t i = 0; i < open_count; i++)
        if (config->entrances[i].is_local)
            unlink(config->entrances[i].text);
}
