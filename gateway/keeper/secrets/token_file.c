#include "gateway/keeper/secrets/token_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/emit.h"
#include "base/file.h"
#include "base/json.h"
#include "gateway/keeper/secrets/secret_text.h"

bool token_file_lock(const char *path, int *out, struct error *error)
{
    /* Whoever held the lock may have put a new file in the place of the locked one. */
    for (;;) {
        CLEANUP(fd_close) int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
        /* NFS locks only what is open for writing, while a file that is read-only can still be replaced. */
        if (fd < 0)
            fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        struct stat locked, current;
        if (fd < 0 || flock(fd, LOCK_EX) < 0 || fstat(fd, &locked) < 0 || stat(path, &current) < 0)
            return error_set_errno(error, NULL, "cannot lock %s", path);
        if (file_is_same(&locked, &current)) {
            *out = fd_take(&fd);
            return true;
        }
    }
}

static bool spell_document(const char *path, const char *pointer, struct span token, struct buffer *out,
                           struct error *error)
{
    CLEANUP(buffer_wipe) struct buffer old = {0}, spelled = {0};
    struct span value;
    if (!file_read(path, SECRET_MAX_BYTES, &old, error) ||
        !secret_text_find_field(buffer_view(&old), pointer, &value, error))
        return false;
    if (!json_is_string(value))
        return error_set(error, NULL, "%s no longer has a string at %s", path, pointer);
    size_t start = value.ptr - buffer_view(&old).ptr;
    emit_span(&spelled, NULL, token);
    buffer_append(out, span_first(buffer_view(&old), start));
    buffer_append(out, buffer_view(&spelled));
    buffer_append(out, span_skip(buffer_view(&old), start + value.len));
    return true;
}

bool token_file_save(const char *path, const char *pointer, const struct secret *token, struct error *error)
{
    CLEANUP(buffer_wipe) struct buffer content = {0};
    if (!pointer)
        buffer_printf(&content, "%.*s\n", SPAN_ARG(secret_expose(token)));
    else if (!spell_document(path, pointer, secret_expose(token), &content, error))
        return false;
    return file_replace(AT_FDCWD, path, buffer_view(&content), FILE_PRECIOUS) ||
           error_set_errno(error, NULL, "cannot replace %s", path);
}
