#include "sandbox-shim/files/place.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "base/file.h"
#include "sandbox-shim/files/tree.h"

bool places_own(struct places *places, int folder, const char *path)
{
    struct stat status;
    if (fstatat(folder, path, &status, AT_EMPTY_PATH) != 0)
        return false;
    *ARENA_PUSH(places->arena, places->own_devices, places->own_device_count) = status.st_dev;
    return true;
}

static bool is_own(const struct places *places, int folder)
{
    struct stat status;
    if (fstat(folder, &status) != 0)
        return false;
    for (size_t i = 0; i < places->own_device_count; i++)
        if (places->own_devices[i] == status.st_dev)
            return true;
    errno = EROFS;
    return false;
}

void places_close(struct places *places)
{
    fd_close(&places->folder);
}

int place_open(struct places *places, const char *path)
{
    int place = tree_open_path(places->root, path, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
    /* A mount on a new place cannot change where the last folder's path leads, but one on this place could. */
    if (place >= 0)
        fd_close(&places->folder);
    return place;
}

int place_open_link(struct places *places, const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    CLEANUP(fd_close) int folder = place_open(places, arena_copy(places->arena, (struct span){path, name - path}).ptr);
    return folder < 0 ? -1 : openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

int place_make_parent(struct places *places, const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    if (!slash) {
        errno = EINVAL;
        return -1;
    }
    *name = slash + 1;
    struct span parent = arena_copy(places->arena, (struct span){path, slash == path ? 1 : slash - path});
    if (places->folder >= 0 && span_equal(parent, places->folder_path))
        return places->folder;
    CLEANUP(fd_close) int folder = place_make(places, parent.ptr, S_IFDIR);
    if (folder < 0 || !is_own(places, folder))
        return -1;
    fd_close(&places->folder);
    places->folder_path = parent;
    return places->folder = fd_take(&folder);
}

int place_make(struct places *places, const char *path, mode_t type)
{
    int place = place_open(places, path);
    if (place >= 0 || errno != ENOENT)
        return place;
    const char *name;
    int folder = place_make_parent(places, path, &name);
    if (folder < 0 || (type == S_IFDIR ? mkdirat(folder, name, 0755) : mknodat(folder, name, S_IFREG | 0644, 0)) != 0)
        return -1;
    return openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}
