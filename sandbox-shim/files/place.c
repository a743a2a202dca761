#include "sandbox-shim/files/place.h"

#include <assert.h>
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

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    assert(slash);
    return slash + 1;
}

static struct span parent_of(const char *path)
{
    size_t length = name_of(path) - 1 - path;
    return (struct span){path, length ? length : 1};
}

int place_open_link(struct places *places, const char *path)
{
    CLEANUP(fd_close) int folder = place_open(places, arena_copy(places->arena, parent_of(path)).ptr);
    return folder < 0 ? -1 : openat(folder, name_of(path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

static bool is_in_last_folder(const struct places *places, const char *path)
{
    return places->folder >= 0 && span_equal(parent_of(path), places->folder_path);
}

int place_make_parent(struct places *places, const char *path, const char **name)
{
    *name = name_of(path);
    if (is_in_last_folder(places, path))
        return places->folder;
    struct span parent = arena_copy(places->arena, parent_of(path));
    CLEANUP(fd_close) int folder = place_make(places, parent.ptr, S_IFDIR);
    if (folder < 0 || !is_own(places, folder))
        return -1;
    fd_close(&places->folder);
    places->folder_path = parent;
    return places->folder = fd_take(&folder);
}

static bool make_in_last_folder(const struct places *places, const char *path, mode_t type)
{
    return is_in_last_folder(places, path) &&
           (type == S_IFDIR ? mkdirat(places->folder, name_of(path), 0755)
                            : mknodat(places->folder, name_of(path), S_IFREG | 0644, 0)) == 0;
}

int place_make(struct places *places, const char *path, mode_t type)
{
    if (!make_in_last_folder(places, path, type)) {
        int place = place_open(places, path);
        if (place >= 0 || errno != ENOENT)
            return place;
        if (place_make_parent(places, path, &(const char *){0}) < 0 || !make_in_last_folder(places, path, type))
            return -1;
    }
    return openat(places->folder, name_of(path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

bool place_attach(struct places *places, int tree, const char *path)
{
    struct stat status;
    if (tree < 0 || fstat(tree, &status) != 0)
        return false;
    mode_t type = S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG;
    if (make_in_last_folder(places, path, type))
        return tree_attach(tree, places->folder, name_of(path));
    CLEANUP(fd_close) int place = place_make(places, path, type);
    return place >= 0 && tree_attach(tree, place, "");
}
