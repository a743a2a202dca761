#include "sandbox-shim/files/root.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/files/place.h"
#include "sandbox-shim/files/replica.h"
#include "sandbox-shim/files/tree.h"
#include "sandbox-shim/limits/enforcers.h"
#include "sandbox-shim/obstacle.h"

/* The stage is one tmpfs that backs all that is writable and thrown away. It is the current folder while the root is
 * built, and hides the host's /tmp from this namespace alone, once all sources are open. */
#define STAGE "/tmp"
#define ROOT "root"
#define EMPTY_FOLDER "empty-folder"
#define EMPTY_FILE "empty-file"
/* In the root: the late files that are mounted over another file. */
#define LATE_FILES "/run/lychgate/files"

enum { PLAIN = MS_NOSUID | MS_NODEV, SEALED = MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY };

struct builder {
    struct places places;
    size_t names_used;
    uint64_t copy_bytes_left; /* for scratch folders */
};

static void builder_close(struct builder *builder)
{
    places_close(&builder->places);
}

/* The functions down to `appliers` set errno. */

static const char *fresh_name(struct builder *builder)
{
    return arena_printf(builder->places.arena, "%zu", builder->names_used++).ptr;
}

static const char *path_of(const struct builder *builder, int fd)
{
    return arena_printf(builder->places.arena, "/proc/self/fd/%d", fd).ptr;
}

static bool attach_copy(struct builder *builder, const char *path, uint64_t attributes, const char *target)
{
    CLEANUP(fd_close) int tree = tree_copy(AT_FDCWD, path, attributes);
    return place_attach(&builder->places, tree, target);
}

static bool mount_new(struct builder *builder, const char *target, const char *type, unsigned long flags,
                      const char *options)
{
    CLEANUP(fd_close) int place = place_make(&builder->places, target, S_IFDIR);
    return place >= 0 && mount(type, path_of(builder, place), type, flags, options) == 0;
}

static bool write_new_file(struct builder *builder, const char *path, struct span content)
{
    const char *name;
    int folder = place_make_parent(&builder->places, path, &name);
    mode_t mode = span_starts_with(content, SPAN("#!")) ? 0755 : 0644;
    CLEANUP(fd_close) int fd = folder < 0 ? -1 : openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return fd >= 0 && fd_write_all(fd, content);
}

static bool apply_link(struct builder *builder, const struct step *step)
{
    const char *name;
    int folder = place_make_parent(&builder->places, step->target, &name);
    return folder >= 0 && symlinkat(step->source, folder, name) == 0;
}

static bool apply_file(struct builder *builder, const struct step *step)
{
    return write_new_file(builder, step->target, step->content);
}

static bool apply_temporary(struct builder *builder, const struct step *step)
{
    const char *folder = fresh_name(builder);
    return mkdir(folder, step->mode) == 0 && attach_copy(builder, folder, 0, step->target);
}

static bool apply_proc(struct builder *builder, const struct step *step)
{
    return mount_new(builder, step->target, "proc", PLAIN | MS_NOEXEC, NULL);
}

static bool apply_pts(struct builder *builder, const struct step *step)
{
    /* Terminals come from a pool that the whole machine shares. */
    return mount_new(builder, step->target, "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=0666,mode=0620,max=256");
}

static bool apply_source(struct builder *builder, const struct step *step)
{
    return place_attach(&builder->places, step->tree, step->target);
}

static bool scratch_file(struct builder *builder, const struct step *step, mode_t mode)
{
    const char *copy = fresh_name(builder);
    CLEANUP(fd_close) int from = open(path_of(builder, step->tree), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return from >= 0 && replica_write(from, AT_FDCWD, copy, mode | S_IWUSR) &&
           attach_copy(builder, copy, 0, step->target);
}

static bool scratch_by_copy(struct builder *builder, const struct step *step, mode_t mode)
{
    const char *copy = fresh_name(builder);
    return mkdir(copy, mode | S_IRWXU) == 0 && replica_make(step->tree, copy) &&
           attach_copy(builder, copy, 0, step->target);
}

static bool scratch_by_overlay(struct builder *builder, const struct step *step, mode_t mode)
{
    const char *lower = fresh_name(builder), *upper = fresh_name(builder), *work = fresh_name(builder);
    struct span options =
        arena_printf(builder->places.arena, "lowerdir=%s,upperdir=%s,workdir=%s,userxattr", lower, upper, work);
    if (mkdir(lower, 0700) != 0 || mkdir(upper, mode | S_IRWXU) != 0 || mkdir(work, 0700) != 0 ||
        !tree_attach(step->tree, AT_FDCWD, lower) || !mount_new(builder, step->target, "overlay", PLAIN, options.ptr))
        return false;
    CLEANUP(fd_close) int overlay = place_open(&builder->places, step->target);
    return overlay >= 0 && places_own(&builder->places, overlay, "");
}

static bool scratch_folder(struct builder *builder, const struct step *step, mode_t mode)
{
    bool is_copied = !sandbox_has_whole_overlays() && replica_reserve(step->tree, &builder->copy_bytes_left);
    return (is_copied ? scratch_by_copy : scratch_by_overlay)(builder, step, mode);
}

static bool apply_scratch(struct builder *builder, const struct step *step)
{
    struct stat status;
    return fstat(step->tree, &status) == 0 &&
           (S_ISDIR(status.st_mode) ? scratch_folder : scratch_file)(builder, step, status.st_mode & ACCESSPERMS);
}

/* A mount point cannot be renamed or removed, whatever is mounted on it. */
static bool apply_guard(struct builder *builder, const struct step *step)
{
    struct stat status;
    CLEANUP(fd_close)
    int place = (step->kind == STEP_HOLD ? place_open_link : place_open)(&builder->places, step->target);
    if (place < 0 || fstat(place, &status) != 0)
        return step->may_be_gone && errno == ENOENT;
    CLEANUP(fd_close) int tree = -1;
    if (step->kind == STEP_COVER)
        tree = tree_copy(AT_FDCWD, S_ISDIR(status.st_mode) ? EMPTY_FOLDER : EMPTY_FILE, SEALED);
    else
        tree = tree_copy(place, "", step->kind == STEP_HOLD ? SEALED : 0);
    return tree >= 0 && tree_attach(tree, place, "");
}

static const struct {
    bool (*apply)(struct builder *builder, const struct step *step);
    const char *verb;
} appliers[] = {
    [STEP_LINK] = {apply_link, "make the link"},
    [STEP_FILE] = {apply_file, "write"},
    [STEP_TEMPORARY] = {apply_temporary, "make an empty folder at"},
    [STEP_PROC] = {apply_proc, "mount"},
    [STEP_PTS] = {apply_pts, "mount"},
    [STEP_READ_ONLY] = {apply_source, "mount"},
    [STEP_READ_WRITE] = {apply_source, "mount"},
    [STEP_SCRATCH] = {apply_scratch, "make a scratch mount at"},
    [STEP_DEVICE] = {apply_source, "mount"},
    [STEP_PIN] = {apply_guard, "pin"},
    [STEP_HOLD] = {apply_guard, "protect"},
    [STEP_COVER] = {apply_guard, "cover"},
};

static bool explain_step(const struct step *step, struct error *error)
{
    const char *fix = NULL;
    if (errno == EROFS || errno == EEXIST)
        fix = "a target within another mount must exist there already: create it, or choose another";
    else if (step->kind == STEP_PROC && errno == EPERM)
        fix =
            "parts of /proc are masked, as in a container; start Docker with `--security-opt systempaths=unconfined`, "
            "Podman with `--security-opt unmask=ALL`, or a service without ProtectKernelTunables= and its like";
    else if (step->kind == STEP_SCRATCH)
        fix = "scratch needs overlayfs, and a source with no other mount inside: mount a folder further down";
    else if (step->is_callers)
        fix = "mount a file onto a file, and a folder onto a folder";
    if (fix)
        return error_set_errno(error, fix, "cannot %s %s in the sandbox", appliers[step->kind].verb, step->target);
    return obstacle_explain(error, "cannot %s %s in the sandbox", appliers[step->kind].verb, step->target);
}

static bool make_stage(struct builder *builder, uint64_t disk_bytes, int *out)
{
    CLEANUP(buffer_free) struct buffer options = {0};
    enforcers_append_stage_options(disk_bytes, &options);
    return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("tmpfs", STAGE, "tmpfs", PLAIN, buffer_view_string(&options)) == 0 && chdir(STAGE) == 0 &&
           (*out = open(".", O_PATH | O_CLOEXEC)) >= 0 && mkdir(EMPTY_FOLDER, 0555) == 0 &&
           mknod(EMPTY_FILE, S_IFREG | 0444, 0) == 0 && mkdir(ROOT, 0755) == 0 &&
           mount("tmpfs", ROOT, "tmpfs", PLAIN, "mode=0755") == 0 && places_own(&builder->places, AT_FDCWD, ".") &&
           places_own(&builder->places, AT_FDCWD, ROOT);
}

/* Copies count toward the disk limit, most of which must be left for the workload. */
static uint64_t choose_copy_bytes(uint64_t disk_bytes)
{
    uint64_t most = SANDBOX_SCRATCH_COPY_MEBIBYTES << 20;
    return disk_bytes / 4 < most ? disk_bytes / 4 : most;
}

bool root_enter(const struct plan *plan, uint64_t disk_bytes, int *stage, struct error *error)
{
    for (size_t i = 0; i < plan->count; i++)
        if (!tree_open_source(&plan->steps[i], error))
            return false;

    CLEANUP(builder_close)
    struct builder builder = {.places = {.arena = plan->arena, .folder = -1},
                              .copy_bytes_left = choose_copy_bytes(disk_bytes)};
    CLEANUP(fd_close) int root = make_stage(&builder, disk_bytes, stage) ? open(ROOT, O_PATH | O_CLOEXEC) : -1;
    if (root < 0)
        return obstacle_explain(error, "cannot mount the sandbox's root");
    builder.places.root = root;
    for (struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (!appliers[step->kind].apply(&builder, step))
            return explain_step(step, error);
        fd_close(&step->tree);
    }
    /* pivot_root(2) describes this way to do without a folder for the old root. */
    if (fchdir(root) != 0 || syscall(SYS_pivot_root, ".", ".") != 0 || umount2(".", MNT_DETACH) != 0)
        return obstacle_explain(error, "cannot leave the host's file system");
    return true;
}

static bool add_late_file(struct builder *builder, const struct sandbox_file *file)
{
    CLEANUP(fd_close) int existing = place_open(&builder->places, file->path);
    if (existing < 0)
        return write_new_file(builder, file->path, file->content);
    const char *copy = arena_printf(builder->places.arena, LATE_FILES "/%s", fresh_name(builder)).ptr;
    return write_new_file(builder, copy, file->content) && attach_copy(builder, copy, SEALED, file->path);
}

static bool attach_entries(struct builder *builder, DIR *listing, const char *folder, struct span left_out)
{
    for (const struct dirent *entry; errno = 0, (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            span_equal(span_view_string(entry->d_name), left_out))
            continue;
        CLEANUP(fd_close) int place = openat(dirfd(listing), entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        CLEANUP(fd_close) int tree = place < 0 ? -1 : tree_copy(place, "", SEALED);
        if (!place_attach(&builder->places, tree,
                          arena_printf(builder->places.arena, "%s/%s", folder, entry->d_name).ptr))
            return false;
    }
    return !errno;
}

/* A folder of ours takes the place of the host's, and shows each of its other entries. A link will not do, since the
 * new file would show at its end too. */
static bool make_room(struct builder *builder, const struct sandbox_file *room)
{
    struct arena *arena = builder->places.arena;
    const char *copy = arena_printf(arena, LATE_FILES "/%s", fresh_name(builder)).ptr;
    const char *folder = arena_printf(arena, "%.*s", (int)strlen(room->path) - 1, room->path).ptr;
    CLEANUP(fd_close) int place = place_open_link(&builder->places, folder);
    DIR *listing = place < 0 ? NULL : opendir(path_of(builder, place));
    if (!listing)
        return false;
    bool is_filled =
        write_new_file(builder, arena_printf(arena, "%s/%.*s", copy, SPAN_ARG(room->content)).ptr, SPAN("")) &&
        attach_entries(builder, listing, copy, room->content);
    closedir(listing);
    CLEANUP(fd_close) int tree = is_filled ? tree_copy(AT_FDCWD, copy, SEALED) : -1;
    return tree >= 0 && tree_attach(tree, place, "");
}

bool root_seal(const struct sandbox_files *files, struct arena *arena, struct error *error)
{
    CLEANUP(fd_close) int root = open("/", O_PATH | O_CLOEXEC);
    CLEANUP(builder_close) struct builder builder = {.places = {.root = root, .arena = arena, .folder = -1}};
    if (root < 0 || !places_own(&builder.places, root, "") || !places_own(&builder.places, root, "dev/shm"))
        return error_set_errno(error, NULL, "cannot open the sandbox's root");
    for (size_t i = 0; i < files->count; i++) {
        const struct sandbox_file *file = &files->items[i];
        bool is_room = span_ends_with(span_view_string(file->path), SPAN("/"));
        if (!(is_room ? make_room : add_late_file)(&builder, file))
            return error_set_errno(error,
                                   is_room ? "create that folder, and not as a link"
                                           : "leave out the mount that lies over this path",
                                   "cannot write %s in the sandbox", file->path);
    }
    struct mount_attr change = {.attr_set = SEALED};
    return mount_setattr(root, "", AT_EMPTY_PATH, &change, sizeof change) == 0 ||
           error_set_errno(error, NULL, "cannot make the sandbox's root read-only");
}
