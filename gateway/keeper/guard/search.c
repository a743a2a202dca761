#include "gateway/keeper/guard/search.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>

#include "base/file.h"
#include "gateway/keeper/guard/repository.h"

/* A longer path would leave no room for what lies below it, or for a mount's target before it. */
enum { PATH_MAX_BYTES = PATH_MAX / 2, COARSEST_STAMP_S = 2, LISTING_BYTES = 32 << 10 };

/* The large parts of a git folder, in which git looks for no other. */
static const char *const git_stores[] = {"objects", "refs", "logs", "lfs", "hooks"};

struct search_folder {
    const char *path;
    ino_t inode;
    time_t changed;
    bool is_settled; /* it changed so long ago that another change would show in `changed` */
    unsigned finds;
};

void search_add(struct search *search, const char *folder)
{
    struct span key = span_view_string(folder);
    if (map_get(&search->by_path, key))
        return;
    struct search_folder *added = arena_alloc(search->arena, 1, sizeof *added);
    added->path = folder;
    map_put(&search->by_path, key, added);
    *ARENA_PUSH(search->arena, search->folders, search->count) = added;
}

/* Most folders hold files alone, and some file systems tell so by the link count, which saves listing them. */
static bool is_leaf(struct search *search, const char *path, const struct stat *status)
{
    struct statfs system;
    if (status->st_dev != search->device)
        search->device_counts_subfolders =
            statfs(path, &system) == 0 &&
            (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC || system.f_type == TMPFS_MAGIC);
    search->device = status->st_dev;
    return search->device_counts_subfolders && status->st_nlink == 2;
}

static bool is_passed_over(const char *name, bool skips_stores)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
           (skips_stores && span_is_among(span_view_string(name), git_stores, COUNT(git_stores)));
}

static bool add_subfolders(struct search *search, const char *path, bool skips_stores)
{
    CLEANUP(fd_close) int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    _Alignas(struct dirent64) char listing[LISTING_BYTES];
    ssize_t size = -1;
    while (fd >= 0 && (size = getdents64(fd, listing, sizeof listing)) > 0) {
        for (const char *next = listing; next < listing + size;) {
            const struct dirent64 *entry = (const struct dirent64 *)next;
            next += entry->d_reclen;
            if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
                !is_passed_over(entry->d_name, skips_stores))
                search_add(search, arena_printf(search->arena, "%s/%s", path, entry->d_name).ptr);
        }
    }
    return size == 0 || errno == ENOENT;
}

/* Within .git the place is enough, or a task could remove a HEAD to leave a config unguarded for the next. */
static bool is_git_folder_by_place(const char *path)
{
    if (!strstr(path, "/.git/modules/"))
        return span_ends_with(span_view_string(path), SPAN("/.git"));
    CLEANUP(buffer_free) struct buffer config = {0};
    buffer_printf(&config, "%s/config", path);
    struct stat status;
    return stat(buffer_view_string(&config), &status) == 0 && S_ISREG(status.st_mode);
}

/* By the name too, or a task could dress any folder up as one, and so hide the repositories in its "logs". */
static bool has_stores(const char *git_folder)
{
    return span_ends_with(span_view_string(git_folder), SPAN(".git")) || strstr(git_folder, "/.git/");
}

static unsigned look_into(struct search *search, const char *path, const struct stat *status, bool is_first_search)
{
    struct span spelled = span_view_string(path);
    bool is_work_tree = repository_has(path, ".git");
    if ((!is_work_tree && errno != ENOENT) || spelled.len > PATH_MAX_BYTES)
        return SEARCH_CLOSED;
    bool is_git_folder = is_git_folder_by_place(path) || repository_is_git_folder(path);
    bool is_skipped = is_first_search && span_ends_with(spelled, SPAN("/node_modules"));
    search->has_skipped_packages |= is_skipped;
    bool is_open =
        is_skipped || is_leaf(search, path, status) || add_subfolders(search, path, is_git_folder && has_stores(path));
    return (is_work_tree ? SEARCH_WORK_TREE : 0) | (is_git_folder ? SEARCH_GIT_FOLDER : 0) |
           (is_open ? 0 : SEARCH_CLOSED);
}

static void search_from(struct search *search, size_t first, bool is_first_search,
                        const struct search_listener *listener)
{
    time_t now = time(NULL);
    for (size_t i = first; i < search->count; i++) {
        struct search_folder *folder = search->folders[i];
        struct stat status;
        if (lstat(folder->path, &status) != 0 || !S_ISDIR(status.st_mode))
            continue;
        bool is_same = status.st_ino == folder->inode;
        if (is_same && folder->is_settled && status.st_ctime == folder->changed)
            continue;
        unsigned known = is_same ? folder->finds : 0;
        *folder = (struct search_folder){.path = folder->path,
                                         .inode = status.st_ino,
                                         .changed = status.st_ctime,
                                         .is_settled = status.st_ctime < now - COARSEST_STAMP_S,
                                         .finds = look_into(search, folder->path, &status, is_first_search)};
        for (unsigned find = SEARCH_WORK_TREE; find <= SEARCH_CLOSED; find <<= 1)
            if (folder->finds & ~known & find)
                listener->on_find(listener->context, find, folder->path);
    }
    search->searched_count = search->count;
}

void search_run(struct search *search, const struct search_listener *listener)
{
    search_from(search, search->searched_count, true, listener);
}

void search_again(struct search *search, const struct search_listener *listener)
{
    search_from(search, 0, false, listener);
}

void search_free(struct search *search)
{
    map_free(&search->by_path);
}
