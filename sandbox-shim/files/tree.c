#include "sandbox-shim/files/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/obstacle.h"

int tree_copy(int folder, const char *path, uint64_t attributes)
{
    struct mount_attr change = {.attr_set = attributes | MOUNT_ATTR_NOSUID, .propagation = MS_PRIVATE};
    CLEANUP(fd_close) int tree = open_tree(folder, path, OPEN_TREE_CLONE | O_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH);
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) != 0)
        return -1;
    return fd_take(&tree);
}

bool tree_attach(int tree, int folder, const char *path)
{
    return move_mount(tree, "", folder, path, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

int tree_try_path(int folder, const char *path, uint64_t resolve)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = resolve};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

int tree_open_path(int folder, const char *path, uint64_t resolve)
{
    int fd;
    while ((fd = tree_try_path(folder, path, resolve)) < 0 && errno == EAGAIN)
        continue;
    return fd;
}

bool tree_open_source(struct step *step, struct error *error)
{
    static const uint64_t attributes[] = {
        [STEP_READ_ONLY] = MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY,
        [STEP_READ_WRITE] = MOUNT_ATTR_NODEV,
        [STEP_SCRATCH] = MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY,
        /* A device on a read-only mount can be written to, but its mode and owner stay. */
        [STEP_DEVICE] = MOUNT_ATTR_RDONLY,
    };
    if (step->tree >= 0 || step->kind >= COUNT(attributes) || !attributes[step->kind])
        return true;
    /* The keeper judged this very path. A link in it now was put there since, perhaps by another task. */
    CLEANUP(fd_close) int source = tree_open_path(AT_FDCWD, step->source, RESOLVE_NO_SYMLINKS);
    if (source < 0)
        return error_set_errno(error, "check that it exists and that you may read it", "cannot open %s", step->source);
    step->tree = tree_copy(source, "", attributes[step->kind]);
    return step->tree >= 0 || obstacle_explain(error, "cannot mount %s", step->source);
}
