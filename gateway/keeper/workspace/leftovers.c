#include "gateway/keeper/workspace/leftovers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

uint64_t leftovers_weigh(const char *path)
{
    uint64_t bytes = 0;
    FTS *walk = memory_require(fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL));
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_F)
            bytes += (uint64_t)entry->fts_statp->st_blocks * S_BLKSIZE;
    fts_close(walk);
    return bytes;
}

/* Calls `visit` for each entry that is a folder, after opening it to its owner, and unlinks the others. Gives the
 * number of folders, or -1. */
static ssize_t sweep(int parent, const char *name, int top, bool (*visit)(int folder, const char *name, int top))
{
    CLEANUP(fd_close) int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -1;
    DIR *folder = memory_require(fdopendir(fd_take(&fd)));
    ssize_t count = 0;
    for (const struct dirent *entry; count >= 0 && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            unlinkat(dirfd(folder), entry->d_name, 0) == 0)
            continue;
        bool is_done = errno == EISDIR && fchmodat(dirfd(folder), entry->d_name, 0700, AT_SYMLINK_NOFOLLOW) == 0 &&
                       visit(dirfd(folder), entry->d_name, top);
        count = is_done ? count + 1 : -1;
    }
    closedir(folder);
    return count;
}

static bool raise_to_top(int folder, const char *name, int top)
{
    struct stat status;
    char unique[sizeof "inode-18446744073709551615"];
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           snprintf(unique, sizeof unique, "inode-%" PRIu64, (uint64_t)status.st_ino) > 0 &&
           renameat(folder, name, top, unique) == 0;
}

static bool dissolve(int folder, const char *name, int top)
{
    return sweep(folder, name, top, raise_to_top) >= 0 && unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

/* Folders are moved up rather than entered, so that no depth can exhaust a path, the stack or the descriptors. */
bool leftovers_clear(int folder)
{
    ssize_t count;
    while ((count = sweep(folder, ".", folder, dissolve)) > 0)
        continue;
    return count == 0;
}
