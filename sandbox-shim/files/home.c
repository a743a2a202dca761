#include "sandbox-shim/files/home.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "sandbox-shim/files/tree.h"

struct home {
    const char *path;
    int folder;
    struct arena *arena;
};

/* A mount of the empty home, with all that is mounted within it. */
struct load {
    const char *target;
    int tree;
};

/* The functions down to `home_furnish` set errno. */

static const char *path_of(const struct home *home, int fd)
{
    return arena_printf(home->arena, "/proc/self/fd/%d", fd).ptr;
}

/* What is in the way may be a task's only copy of something. */
static bool displace(const struct home *home, int folder, const char *name)
{
    uint32_t number;
    random_fill(&number, sizeof number);
    const char *aside = arena_printf(home->arena, "%.200s.displaced-%08" PRIx32, name, number).ptr;
    return renameat(folder, name, folder, aside) == 0 || errno == ENOENT;
}

/* Opens a folder or a regular file, after making it if need be. */
static int open_as(const struct home *home, int folder, const char *name, mode_t type)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && (status.st_mode & S_IFMT) != type &&
        !displace(home, folder, name))
        return -1;
    if ((type == S_IFDIR ? mkdirat(folder, name, 0700) : mknodat(folder, name, S_IFREG | 0600, 0)) != 0 &&
        errno != EEXIST)
        return -1;
    CLEANUP(fd_close) int fd = tree_open_path(folder, name, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    if (fd < 0 || fstat(fd, &status) != 0)
        return -1;
    bool is_closed = S_ISDIR(status.st_mode) && !(status.st_mode & S_IXUSR);
    return is_closed && chmod(path_of(home, fd), 0700) != 0 ? -1 : fd_take(&fd);
}

/* Opens the folder that `path` is in, and points `name` at the last part. */
static int open_parent(const struct home *home, const char *path, const char **name)
{
    int folder = fcntl(home->folder, F_DUPFD_CLOEXEC, 0);
    struct span rest = span_view_string(plan_rest_within(path, home->path) + 1), part;
    while (span_split(rest, '/', &part, &rest) && folder >= 0) {
        CLEANUP(fd_close) int parent = folder;
        folder = open_as(home, parent, arena_copy(home->arena, part).ptr, S_IFDIR);
    }
    *name = part.ptr;
    return folder;
}

static bool replace_with_link(int folder, const char *name, const char *target)
{
    struct file_spare_name draft = file_spare_name();
    if (symlinkat(target, folder, draft.text) == 0 && renameat(folder, draft.text, folder, name) == 0)
        return true;
    int number = errno;
    unlinkat(folder, draft.text, 0);
    errno = number;
    return false;
}

/* By a rename, which writes through no link of either kind, and shows another task no half of a file. */
static bool plant(const struct home *home, const struct sandbox_seed *seed)
{
    const char *name;
    struct stat old;
    CLEANUP(fd_close) int folder = open_parent(home, seed->path, &name);
    if (folder < 0)
        return false;
    if (fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW) == 0) {
        bool has_content = S_ISREG(old.st_mode) && old.st_size;
        /* An empty file is what an earlier task's mount leaves behind. */
        if (seed->kind == SANDBOX_SEED_FILE_ONCE && (has_content || !S_ISREG(old.st_mode)))
            return true;
        if ((S_ISDIR(old.st_mode) || (has_content && seed->kind == SANDBOX_SEED_LINK)) && !displace(home, folder, name))
            return false;
    }
    if (seed->kind == SANDBOX_SEED_LINK)
        return replace_with_link(folder, name, seed->text);
    return file_replace(folder, name, span_view_string(seed->text), FILE_PRIVATE);
}

static bool is_carried(const struct load *loads, size_t count, const char *target)
{
    for (size_t i = 0; i < count; i++)
        if (plan_rest_within(target, loads[i].target))
            return true;
    return false;
}

/* Copies the outermost mounts out of the empty home, and takes that away. */
static bool lift_mounts(const struct home *home, const struct plan *plan, struct load **loads, size_t *count)
{
    for (struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        const char *rest = plan_rest_within(step->target, home->path);
        if (!step->is_callers || !rest || !rest[0])
            continue;
        int place = open(step->target, O_PATH | O_CLOEXEC);
        if (place < 0)
            return false;
        if (!is_carried(*loads, *count, step->target)) {
            int tree = tree_copy(place, "", 0);
            if (tree < 0)
                return false;
            *ARENA_PUSH(home->arena, *loads, *count) = (struct load){step->target, tree};
        }
        /* Landlock's rules are yet to be made, and by then another task could have the path lead elsewhere. */
        step->target = path_of(home, place);
    }
    return umount2(home->path, MNT_DETACH) == 0;
}

static bool set_down(const struct home *home, const struct load *load)
{
    const char *name;
    struct stat status;
    CLEANUP(fd_close) int tree = load->tree;
    CLEANUP(fd_close) int folder = fstat(tree, &status) == 0 ? open_parent(home, load->target, &name) : -1;
    CLEANUP(fd_close)
    int place = folder < 0 ? -1 : open_as(home, folder, name, S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG);
    return place >= 0 && tree_attach(tree, place, "");
}

bool home_furnish(const struct sandbox *sandbox, struct error *error)
{
    const struct sandbox_spec *spec = sandbox->spec;
    if (!spec->lasting_home && !spec->seed_count)
        return true;
    const char *fix = spec->lasting_home ? "run the task again, or start afresh: lychgate home remove NAME" : NULL;
    struct home home = {.path = spec->home, .arena = sandbox->arena};
    struct load *loads = NULL;
    size_t load_count = 0;
    bool is_uncovered = !spec->lasting_home || lift_mounts(&home, &sandbox->plan, &loads, &load_count);
    CLEANUP(fd_close) int folder = home.folder = is_uncovered ? open(spec->home, O_PATH | O_CLOEXEC) : -1;
    if (folder < 0)
        return error_set_errno(error, fix, "cannot open the sandbox's home");
    for (const struct sandbox_seed *seed = spec->seeds; seed < spec->seeds + spec->seed_count; seed++)
        if (plan_rest_within(seed->path, spec->home) && !plant(&home, seed))
            return error_set_errno(error, fix, "cannot write %s in the sandbox", seed->path);
    for (size_t i = 0; i < load_count; i++)
        if (!set_down(&home, &loads[i]))
            return error_set_errno(error, fix, "cannot mount %s in the sandbox", loads[i].target);
    return true;
}
