/* Whole-file reads and writes, and descriptors that close with their scope. */
#pragma once

#include <sys/stat.h>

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

/* A hidden name that nobody can have foreseen. */
struct file_spare_name {
    char text[sizeof ".lychgate-0123456789abcdef"];
};

struct file_spare_name file_spare_name(void);

enum file_manner {
    FILE_PRIVATE,  /* closed to others */
    FILE_ORDINARY, /* as the umask has it */
    FILE_PUBLIC,   /* readable by all, whatever the umask */
    FILE_PRECIOUS, /* with the owner and mode of the file that it replaces, and on the disk when the call returns */
};

/* Writes a draft beside `path`, which is read as openat() reads it, and renames that into place. So nobody sees half a
 * file, and nothing is written through a link. On failure it sets errno and leaves no draft. */
MUST_USE bool file_replace(int folder, const char *path, struct span content, enum file_manner manner);

/* The same, but gives the new file, open for writing, or -1. */
MUST_USE int file_replace_and_open(int folder, const char *path, struct span content, enum file_manner manner);
