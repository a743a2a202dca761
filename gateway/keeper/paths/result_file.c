#include "gateway/keeper/paths/result_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/paths/rescue.h"

#define OTHER_PLACE "give --result a file in a folder that exists and that you can write to"

static const char *const device_folders[] = {"/dev/", "/dev/fd/", "/proc/self/fd/"};

bool result_file_locate(const char *path, struct arena *arena, struct result_file *out, struct error *error)
{
    const char *slash = strrchr(path, '/');
    *out = (struct result_file){.name = slash ? slash + 1 : path};
    const char *folder = slash ? arena_copy(arena, (struct span){path, out->name - path}).ptr : "./";
    if (span_is_among(span_view_string(folder), device_folders, COUNT(device_folders))) {
        out->device = path;
        return true;
    }

    CLEANUP(memory_free) char *current = folder[0] == '/' ? NULL : getcwd(NULL, 0);
    struct stat status;
    if ((folder[0] != '/' && !current) || access(folder, W_OK | X_OK) < 0)
        return error_set_errno(error, OTHER_PLACE, "cannot write the result to %s", path);
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return error_set(error, OTHER_PLACE, "cannot write the result to %s, which is not a regular file", path);
    out->folder = route_trace(current ? current : "/", folder, arena);
    return true;
}

static bool set_aside(int folder, const char *name)
{
    return renameat(folder, name, folder, file_spare_name().text) == 0;
}

/* Each part of the path was a folder when the task began. Where that is no longer so, it is made so again. */
static int open_folder(const char *path)
{
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    CLEANUP(memory_free) char *names = memory_require(strdup(path));
    int folder = open("/", flags);
    for (char *position, *name = strtok_r(names, "/", &position); name && folder >= 0;
         name = strtok_r(NULL, "/", &position)) {
        CLEANUP(fd_close) int parent = folder;
        folder = openat(parent, name, flags);
        bool is_free = folder < 0 && (errno == ENOENT || (errno == ENOTDIR && set_aside(parent, name)));
        if (is_free && mkdirat(parent, name, ACCESSPERMS) == 0)
            folder = openat(parent, name, flags);
    }
    return folder;
}

static bool blame(const struct result_file *file, struct error *error)
{
    if (file->device)
        return error_set_errno(error, OTHER_PLACE, "cannot write the result to %s", file->device);
    return error_set_errno(error, OTHER_PLACE, "cannot write the result to %s/%s", file->folder.end, file->name);
}

bool result_file_clear(struct result_file *file, struct buffer *notice, struct error *error)
{
    if (file->device || file->is_cleared)
        return true;
    file->is_cleared = true;
    CLEANUP(arena_free) struct arena arena = {0};
    if (!rescue_file(route_tidy(file->folder.end, file->name, &arena), "--result", SPAN("{\"task\":"), notice, error))
        return false;
    CLEANUP(fd_close) int folder = open_folder(file->folder.end);
    return (folder >= 0 && (unlinkat(folder, file->name, 0) == 0 || errno == ENOENT)) || blame(file, error);
}

/* Opened anew, a stream that goes to a file would get its own offset, and later output would land on the result. */
static bool append_to_device(const struct result_file *file, struct span text)
{
    uint64_t stream = strcmp(file->name, "stdout") == 0 ? STDOUT_FILENO : STDERR_FILENO;
    if (strcmp(file->name, "stdout") == 0 || strcmp(file->name, "stderr") == 0 ||
        span_parse_number(span_view_string(file->name), STDERR_FILENO, &stream))
        return fd_write_all((int)stream, text);
    CLEANUP(fd_close) int fd = open(file->device, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 && fd_write_all(fd, text);
}

static bool put_in_place(int folder, const char *name, struct span text)
{
    return file_replace(folder, name, text, FILE_ORDINARY) ||
           (errno == EISDIR && set_aside(folder, name) && file_replace(folder, name, text, FILE_ORDINARY));
}

bool result_file_write(const struct result_file *file, struct span text, struct error *error)
{
    if (file->device)
        return append_to_device(file, text) || blame(file, error);
    CLEANUP(fd_close) int folder = open_folder(file->folder.end);
    if (folder < 0)
        return blame(file, error);
    if (put_in_place(folder, file->name, text))
        return true;
    blame(file, error);
    /* No result is better than one that the workload wrote. */
    unlinkat(folder, file->name, 0);
    return false;
}
