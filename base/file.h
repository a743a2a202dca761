/* Whole-file reads and writes, and descriptors that close with their scope. */

#include <sys/stat.h>
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Accepts -1, leaves -1, and keeps errno. */
void fd_close(int *fd);
int fd_take(int *fd);

/* Appends all that `fd` gives to `out`. Sets errno on failure: EFBIG past `max_bytes`. */
MUST_USE bool fd_read_all(int fd, size_t max_bytes, struct buffer *out);

/* Waits, even if another program has made a shared descriptor non-blocking. Sets errno on failure. */
MUST_USE bool fd_write_all(int fd, struct span bytes);

/* After a failed call on `path`, where a guard would take that to mean that nothing is there to guard. Ends the process
 * if errno says that descriptors, memory or disk space ran out, and otherwise keeps errno. */
void file_require_resources(const char *path);

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* As `fd_read_all`, errno included. */
MUST_USE bool file_read(const char *path, size_t max_bytes, struct buffer *out, struct error *error);
