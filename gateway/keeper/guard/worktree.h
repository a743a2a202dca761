/* Looks after the git folder of a linked worktree or a submodule, which lies outside the work tree. */
#pragma once

#include "gateway/keeper/guard/guard.h"

/* Where a mount's .git is a pointer, mounts what it leads to in the same mode. A task may have written the pointer, so
 * it is followed only if the git folder points back and is named like one; otherwise the notice says so. */
void worktree_follow_all(struct guard *guard);

/* A worktree that is not where its git folder says looks deleted, and `git worktree prune` would remove its index. So
 * the task is told where it has the worktree, or else cannot write that folder. Call it once all is covered. */
void worktree_keep_from_pruning(struct guard *guard);
