/* One cgroup of lychgate's own, from its making to its removal. Calls that fail set errno. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#define CGROUP_MOUNTS "/sys/fs/cgroup"

struct cgroup {
    const char *parent, *path;
    int lock; /* held for as long as the cgroup is in use, which the kernel ends even at kill -9 */
};

MUST_USE bool cgroup_make(const char *parent, struct arena *arena, struct cgroup *out);

/* Removes it with all below it, waiting briefly for processes that are still dying. */
void cgroup_remove(struct cgroup *cgroup);

/* Removes those beside it that no keeper holds. */
void cgroup_sweep(const struct cgroup *cgroup);

/* These work on the files of any cgroup. What cannot be read is empty, and what can is trimmed. */
MUST_USE int cgroup_open(const char *folder, const char *name, int flags);
PRINTF(3, 4) bool cgroup_write(const char *folder, const char *name, const char *format, ...);
struct span cgroup_read(const char *folder, const char *name, struct arena *arena);
