/* Finds and makes places in the new root, with links read as the workload will read them.
 * Paths within it are absolute. All calls set errno. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

struct places {
    int root;
    /* The file systems that die with the sandbox. Nothing is ever made on another, where it would be left behind. */
    dev_t *own_devices;
    size_t own_device_count;
    struct arena *arena;
    /* The folder in which something was last made, or -1: most places lie beside the one before. */
    int folder;
    struct span folder_path;
};

void places_close(struct places *places);

/* Counts the file system at `path`, as it is seen now, among the sandbox's own. */
MUST_USE bool places_own(struct places *places, int folder, const char *path);

/* These give an O_PATH descriptor or -1. The second makes what is missing, as `type` S_IFDIR or S_IFREG, and fails
 * with EROFS where that would be on the host. */
MUST_USE int place_open(struct places *places, const char *path);
MUST_USE int place_make(struct places *places, const char *path, mode_t type);

/* Mounts a tree there, on a place of its kind. A `tree` of -1 fails, and leaves errno as it is. */
MUST_USE bool place_attach(struct places *places, int tree, const char *path);

/* As `place_open`, but a link at the end of `path` is itself the place. */
MUST_USE int place_open_link(struct places *places, const char *path);

/* Makes the folder that `path` is in, which must be one of the sandbox's own, and points `name` at the last part.
 * The descriptor is borrowed until the next call. */
MUST_USE int place_make_parent(struct places *places, const char *path, const char **name);
