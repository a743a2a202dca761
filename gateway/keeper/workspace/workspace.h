/* Prepares what a task finds in its sandbox besides its mounts. */
#pragma once

#include "gateway/keeper/guard/git_exclusions.h"
#include "gateway/keeper/order.h"
#include "gateway/keeper/workspace/homes.h"

/* Starts as all zeros. Its lists live in the view's arena. */
struct workspace {
    struct home home;
    struct sandbox_seed *seeds;
    size_t seed_count;
    struct sandbox_file *files;
    size_t file_count;
    struct span git_settings;
    struct git_exclusions git_exclusions;
};

/* Call it before any secret is read. `out` needs closing also after a failure. */
MUST_USE bool workspace_open(const struct task_order *order, struct workspace *out, struct error *error);

/* Makes the files that hold placeholders and plans git's, for which it may extend the environment's PATH. Call it once
 * the view is complete. `placeholders` are a handout's. */
void workspace_fill(struct workspace *workspace, const struct task_order *order, const struct span *placeholders,
                    struct string_list *environment);

/* Adds the read-only files, git's among them, to those that the shim is sent last. */
void workspace_add_files(const struct workspace *workspace, const struct guard *guard, struct sandbox_files *files,
                         struct arena *arena);

void workspace_close(struct workspace *workspace);
