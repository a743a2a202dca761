#include "gateway/keeper/limits/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"

#define PREFIX "lychgate-task-"

enum { MAKING_TRIES = 8, REMOVAL_TRIES = 1000, REMOVAL_PAUSE_US = 2000, FILE_MAX_BYTES = 64 << 10 };

static int lock_folder(int parent, const char *name)
{
    CLEANUP(fd_close) int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0 ? fd_take(&folder) : -1;
}

bool cgroup_make(const char *parent, struct arena *arena, struct cgroup *out)
{
    /* Until it is locked, another keeper may take it for stale. */
    for (int i = 0; i < MAKING_TRIES; i++) {
        uint64_t number;
        random_fill(&number, sizeof number);
        const char *path = arena_printf(arena, "%s/" PREFIX "%016" PRIx64, parent, number).ptr;
        if (mkdir(path, 0755) != 0)
            return false;
        CLEANUP(fd_close) int lock = lock_folder(AT_FDCWD, path);
        if (lock >= 0 && access(path, F_OK) == 0) {
            *out = (struct cgroup){parent, path, fd_take(&lock)};
            return true;
        }
        rmdir(path);
    }
    return false;
}

/* Calls `visit` for the folders in a folder whose names start with `prefix`. */
static void visit_children(int parent, const char *name, struct span prefix, bool (*visit)(int, const char *))
{
    CLEANUP(fd_close) int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return;
    fd_take(&fd);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            span_starts_with(span_view_string(entry->d_name), prefix))
            visit(dirfd(folder), entry->d_name);
    closedir(folder);
}

static bool remove_tree(int parent, const char *name)
{
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0)
        return true;
    if (errno != EBUSY)
        return false;
    visit_children(parent, name, SPAN(""), remove_tree);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

void cgroup_remove(struct cgroup *cgroup)
{
    for (int i = 0; i < REMOVAL_TRIES && !remove_tree(AT_FDCWD, cgroup->path) && errno == EBUSY; i++)
        usleep(REMOVAL_PAUSE_US);
    fd_close(&cgroup->lock);
}

static bool remove_if_stale(int parent, const char *name)
{
    CLEANUP(fd_close) int lock = lock_folder(parent, name);
    return lock >= 0 && remove_tree(parent, name);
}

void cgroup_sweep(const struct cgroup *cgroup)
{
    visit_children(AT_FDCWD, cgroup->parent, SPAN(PREFIX), remove_if_stale);
}

int cgroup_open(const char *folder, const char *name, int flags)
{
    CLEANUP(buffer_free) struct buffer path = {0};
    buffer_printf(&path, "%s/%s", folder, name);
    return open(buffer_view_string(&path), flags | O_CLOEXEC);
}

bool cgroup_write(const char *folder, const char *name, const char *format, ...)
{
    char text[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    CLEANUP(fd_close) int fd = cgroup_open(folder, name, O_WRONLY);
    return fd >= 0 && fd_write_all(fd, span_view_string(text));
}

struct span cgroup_read(const char *folder, const char *name, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(fd_close) int fd = cgroup_open(folder, name, O_RDONLY);
    return fd >= 0 && fd_read_all(fd, FILE_MAX_BYTES, &text) ? arena_copy(arena, span_trim(buffer_view(&text)))
                                                             : SPAN("");
}
