#include "gateway/keeper/workspace/homes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/keeper/workspace/leftovers.h"

#define FILES "files"
#define SEED "placeholder-seed"

static int open_home(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Tasks that start at once take turns, so that all get the first one's seed. Its time tells of the last use. */
static bool read_seed(int folder, char seed[static HOME_SEED_BYTES])
{
    CLEANUP(fd_close) int fd = openat(folder, SEED, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    ssize_t count = fd >= 0 && flock(fd, LOCK_EX) == 0 ? pread(fd, seed, HOME_SEED_BYTES, 0) : -1;
    if (count >= 0 && count < HOME_SEED_BYTES) {
        random_fill(seed, HOME_SEED_BYTES);
        return fd_write_all(fd, (struct span){seed, HOME_SEED_BYTES});
    }
    return count > 0 && futimens(fd, NULL) == 0;
}

static bool check_uncovered(const struct view *view, struct error *error)
{
    const struct sandbox_mount *mount = view_find_topmost(view, view->home);
    return !mount || error_set(error, "give that mount another target, or leave out --home",
                               "the mount at %s would lie over the home", mount->target);
}

bool home_open(const struct view *view, const char *name, struct home *out, struct error *error)
{
    const char *folder = arena_printf(view->arena, "%s/%s", view->homes.source, name).ptr;
    if (!check_uncovered(view, error))
        return false;
    out->files = arena_printf(view->arena, "%s/" FILES, folder).ptr;
    out->lock = route_make_folders(folder) ? open_home(folder) : -1;
    /* The last task may have closed the folder to its owner. */
    return (out->lock >= 0 && flock(out->lock, LOCK_SH) == 0 && read_seed(out->lock, out->seed) &&
            (mkdirat(out->lock, FILES, 0700) == 0 || errno == EEXIST) && fchmodat(out->lock, FILES, 0700, 0) == 0) ||
           error_set_errno(error, "set XDG_DATA_HOME to a folder that you can write to", "cannot open %s", folder);
}

struct span home_seed(const struct home *home)
{
    return (struct span){home->seed, home->files ? sizeof home->seed : 0};
}

void home_close(struct home *home)
{
    if (home->files)
        fd_close(&home->lock);
}

static bool summarize(const char *homes, const char *name, struct arena *arena, struct home_summary *out)
{
    CLEANUP(fd_close) int folder = open_home(arena_printf(arena, "%s/%s", homes, name).ptr);
    struct stat seed = {0};
    if (folder < 0 || !text_is_name(span_view_string(name)))
        return false;
    *out = (struct home_summary){.name = arena_printf(arena, "%s", name).ptr,
                                 .files = arena_printf(arena, "%s/%s/" FILES, homes, name).ptr,
                                 .last_used = fstatat(folder, SEED, &seed, 0) == 0 ? seed.st_mtime : 0,
                                 .is_in_use = flock(folder, LOCK_EX | LOCK_NB) != 0};
    fd_close(&folder);
    out->bytes = leftovers_weigh(out->files);
    return true;
}

bool homes_list(const struct caller *caller, struct arena *arena, struct home_summary **out, size_t *count,
                struct error *error)
{
    struct dirent **entries;
    int entry_count = scandir(caller->homes_folder, &entries, NULL, alphasort);
    if (entry_count < 0)
        return errno == ENOENT || error_set_errno(error, NULL, "cannot read %s", caller->homes_folder);
    for (int i = 0; i < entry_count; i++) {
        struct home_summary summary;
        if (summarize(caller->homes_folder, entries[i]->d_name, arena, &summary))
            *ARENA_PUSH(arena, *out, *count) = summary;
        free(entries[i]);
    }
    free(entries);
    return true;
}

bool homes_remove(const struct caller *caller, const char *name, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const char *path = arena_printf(&arena, "%s/%s", caller->homes_folder, name).ptr;
    errno = ENOENT;
    CLEANUP(fd_close) int folder = name[0] && text_is_name(span_view_string(name)) ? open_home(path) : -1;
    if (folder < 0 && errno == ENOENT)
        return error_set(error, "`lychgate home` lists them", "there is no home \"%.100s\"", name);
    if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) != 0)
        return error_set(error, "end that task first", "a task is using the home \"%s\"", name);
    return (folder >= 0 && leftovers_clear(folder) && rmdir(path) == 0) ||
           error_set_errno(error, NULL, "cannot remove %s", path);
}
