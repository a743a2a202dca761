#include "gateway/keeper/control/runtime_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "gateway/keeper/control/unix_socket.h"

#define NO_FOLDER "set XDG_RUNTIME_DIR to a folder of your own, for the task as well"

bool runtime_folder_open(const struct caller *caller, int *out, struct error *error)
{
    const char *path = caller->runtime_folder;
    mkdir(path, S_IRWXU);
    CLEANUP(fd_close) int runtime_folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (runtime_folder < 0 || fstat(runtime_folder, &status) < 0)
        return error_set_errno(error, NO_FOLDER, "tasks cannot be steered without the folder %s", path);
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(error, NO_FOLDER, "tasks cannot be steered, since %s is not yours alone", path);
    *out = fd_take(&runtime_folder);
    return true;
}

const char *runtime_folder_name_socket(const char *task, struct arena *arena)
{
    uint32_t number;
    random_fill(&number, sizeof number);
    return arena_printf(arena, "%s%c%08" PRIx32, task, TASK_ID_SEPARATOR, number).ptr;
}

int runtime_folder_connect(int runtime_folder, const char *name)
{
    int fd = unix_socket_connect(runtime_folder, name);
    if (fd < 0 && errno == ECONNREFUSED)
        unlinkat(runtime_folder, name, 0);
    return fd;
}

static int is_control_socket(const struct dirent *entry)
{
    return entry->d_type == DT_SOCK && entry->d_name[0] != '.' && strchr(entry->d_name, TASK_ID_SEPARATOR);
}

struct string_list runtime_folder_list(int runtime_folder, struct arena *arena)
{
    struct string_list names = {0};
    struct dirent **entries = NULL;
    int count = scandirat(runtime_folder, ".", &entries, is_control_socket, alphasort);
    for (int i = 0; i < count; i++) {
        string_list_add(&names, arena_printf(arena, "%s", entries[i]->d_name).ptr, arena);
        free(entries[i]);
    }
    free(entries);
    return names;
}

static bool read_option(int fd, int option, void *out, socklen_t size)
{
    return getsockopt(fd, SOL_SOCKET, option, out, &size) == 0;
}

/* A sandbox covers the runtime folder that its own lychgate knew of, which need not be ours. But each has a network
 * namespace of its own, and the kernel makes the accepted socket in the namespace of the one that connected. */
bool runtime_folder_admits(int listener, int connection)
{
    struct ucred peer;
    uint64_t ours, theirs;
    return unix_socket_read_peer(connection, &peer) && peer.uid == geteuid() &&
           read_option(listener, SO_NETNS_COOKIE, &ours, sizeof ours) &&
           read_option(connection, SO_NETNS_COOKIE, &theirs, sizeof theirs) && ours == theirs;
}
