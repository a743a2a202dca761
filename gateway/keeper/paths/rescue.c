#include "gateway/keeper/paths/rescue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/text.h"

static bool begins_with(const char *path, struct span beginning, struct arena *arena)
{
    CLEANUP(fd_close) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char *found = arena_alloc(arena, beginning.len, 1);
    return read(fd, found, beginning.len) == (ssize_t)beginning.len && memcmp(found, beginning.ptr, beginning.len) == 0;
}

bool rescue_file(const char *path, const char *flag, struct span beginning, struct buffer *notice, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size ||
        begins_with(path, beginning, &arena))
        return true;
    struct span spare = arena_printf(&arena, "%s.old", path);
    for (unsigned number = 2; lstat(spare.ptr, &status) == 0; number++)
        spare = arena_printf(&arena, "%s.old%u", path, number);
    if (rename(path, spare.ptr) != 0) {
        error_set_errno(error, NULL, "cannot move %s out of the way", path);
        return error_set_fix(error, "give %s a new file", flag);
    }
    buffer_printf(notice, "lychgate: %s names a file to write; the one that was there is now ", flag);
    text_append_printable(notice, spare);
    buffer_append_byte(notice, '\n');
    return true;
}
