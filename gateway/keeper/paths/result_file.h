/* Writes --result's file. It may lie in an rw mount, so nothing that the workload leaves there is followed or kept. */
#pragma once

#include "base/buffer.h"
#include "gateway/keeper/paths/route.h"

struct result_file {
    struct route folder;
    const char *name;
    const char *device; /* the path as it was given, if it is /dev/stdout or the like; else NULL */
    bool is_cleared;
};

/* Fixes where the file goes. Call it before the workload runs. */
MUST_USE bool result_file_locate(const char *path, struct arena *arena, struct result_file *out, struct error *error);

/* Removes an earlier run's file, so that it cannot pass for this run's if lychgate is killed. Any other file is
 * rescued, as paths/rescue.h has it. Only the first call counts, and it must come before `result_file_write`. */
MUST_USE bool result_file_clear(struct result_file *file, struct buffer *notice, struct error *error);

/* The file appears whole or not at all. Call it once no process of the workload is left. */
MUST_USE bool result_file_write(const struct result_file *file, struct span text, struct error *error);
