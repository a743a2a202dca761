/* Brings along the git folder of a linked worktree or a submodule, which lies outside the work tree. */
#pragma once

#include "gateway/keeper/guard/guard.h"

/* If the mount's .git is a pointer, mounts what it leads to in the same mode. A task may have written the pointer, so
 * it is followed only if the git folder points back and is named like one; otherwise the notice says so. */
void worktree_follow(struct guard *guard, struct sandbox_mount mount);
