/* Searches folders for git repositories, and later again for new ones, at the cost of the folders that have changed. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/map.h"

enum search_find {
    SEARCH_WORK_TREE = 1 << 0,  /* has a .git */
    SEARCH_GIT_FOLDER = 1 << 1, /* a .git folder, a bare repository, or a submodule's or a worktree's own */
    SEARCH_CLOSED = 1 << 2,     /* cannot be searched */
};

/* Start from all zeros, with `arena` set. */
struct search {
    struct arena *arena;
    struct search_folder **folders;
    size_t count, searched_count;
    struct map by_path;
    bool has_skipped_packages; /* a node_modules is searched only once it has changed */
    dev_t device;              /* the last one seen */
    bool device_counts_subfolders;
};

/* It may add folders. */
struct search_listener {
    void (*on_find)(void *context, enum search_find find, const char *folder);
    void *context;
};

/* `folder` is spelled like a route's end, and lives in the arena. One that is known is passed over. */
void search_add(struct search *search, const char *folder);

/* Searches the folders that were added since the last call, and all below them. Links are not followed. */
void search_run(struct search *search, const struct search_listener *listener);

/* Tells only of what was not found before. */
void search_again(struct search *search, const struct search_listener *listener);

void search_free(struct search *search);
