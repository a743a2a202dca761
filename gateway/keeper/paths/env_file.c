#include "gateway/keeper/paths/env_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/paths/rescue.h"

#define OTHER_PLACE "give --env-file a file in a folder that exists and that you can write to"

static bool check_replaceable(const char *path, struct error *error)
{
    struct stat status;
    return lstat(path, &status) < 0 || S_ISREG(status.st_mode) ||
           error_set(error, OTHER_PLACE, "cannot replace %s, which is not a regular file", path);
}

bool env_file_locate(const char *path, struct arena *arena, struct env_file *out, struct error *error)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    CLEANUP(memory_free)
    char *folder = realpath(slash ? arena_copy(arena, (struct span){path, name - path}).ptr : ".", NULL);
    if (!folder || access(folder, W_OK | X_OK) < 0)
        return error_set_errno(error, OTHER_PLACE, "cannot write %s", path);
    *out = (struct env_file){.path = arena_printf(arena, "%s/%s", folder[1] ? folder : "", name).ptr, .written = -1};
    out->ca_path = arena_printf(arena, "%s.ca.pem", out->path).ptr;
    if (strpbrk(out->path, "\r\n"))
        return error_set(error, OTHER_PLACE, "%s has a line break in its name, so no variable can name the CA", path);
    return check_replaceable(out->path, error) && check_replaceable(out->ca_path, error);
}

bool env_file_clear(const struct env_file *file, struct buffer *notice, struct error *error)
{
    CLEANUP(buffer_free) struct buffer first_line = {0};
    buffer_printf(&first_line, "%s=%s\n", trust_bundle_variables[0], file->ca_path);
    if (!rescue_file(file->path, "--env-file", buffer_view(&first_line), notice, error))
        return false;
    CLEANUP(fd_close) int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct flock lock = {.l_type = F_RDLCK};
    if (fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        unlink(file->path);
    return true;
}

void env_file_append(struct buffer *out, const struct string_list *variables, const char *ca_path)
{
    for (const char *const *name = trust_bundle_variables; *name; name++)
        buffer_printf(out, "%s=%s\n", *name, ca_path);
    buffer_printf(out, "GIT_PROXY_SSL_CAINFO=%s\n", ca_path);
    for (size_t i = 0; i < variables->count; i++)
        buffer_printf(out, "%s\n", variables->items[i]);
}

bool env_file_write(struct env_file *file, const struct string_list *variables, const struct trust_input *trust,
                    struct error *error)
{
    CLEANUP(buffer_free) struct buffer bundle = {0};
    if (!trust_append_bundle(trust, &bundle, error))
        return false;
    if (!file_replace(AT_FDCWD, file->ca_path, buffer_view(&bundle), FILE_PUBLIC))
        return error_set_errno(error, OTHER_PLACE, "cannot write %s", file->ca_path);
    CLEANUP(buffer_wipe) struct buffer lines = {0};
    env_file_append(&lines, variables, file->ca_path);
    file->written = file_replace_and_open(AT_FDCWD, file->path, buffer_view(&lines), FILE_PRIVATE);
    if (file->written < 0) {
        error_set_errno(error, OTHER_PLACE, "cannot write %s", file->path);
        unlink(file->ca_path);
        return false;
    }
    /* Unlike flock's, this lock does not live on in a fork. */
    fcntl(file->written, F_SETLK, &(struct flock){.l_type = F_WRLCK});
    return true;
}

void env_file_remove(struct env_file *file)
{
    CLEANUP(fd_close) int written = fd_take(&file->written);
    struct stat own, found;
    if (fstat(written, &own) < 0 || (lstat(file->path, &found) == 0 && found.st_ino != own.st_ino))
        return;
    unlink(file->path);
    unlink(file->ca_path);
}
