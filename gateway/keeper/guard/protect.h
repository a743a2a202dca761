/* Holds what `sandbox.protect` names read-only, and notes where it does not exist. Only `rw` mounts are concerned. */
#pragma once

#include "gateway/keeper/guard/guard.h"

/* The source of the outermost `rw` mount that holds `path`, or NULL. */
const char *protect_find_root(const struct view *view, const char *path);

bool protect_lists(const struct guard *guard, const char *name);

/* Protects `path`, which may be relative to `from`, and each link on the way to it. */
void protect_path(struct guard *guard, const char *from, const char *path);

/* The listed names that start with ".git/" apply to a git folder, and the others to the top of a mount or work tree. */
void protect_top(struct guard *guard, const char *top);
void protect_git_folder(struct guard *guard, const char *folder);

/* For a mount of a folder that a listed name passes through, as ~/.claude is for ".claude/settings.json". */
void protect_from_above(struct guard *guard, const char *source);

/* The task sees `text` in place of the file at a route's end, read-only and in every kind of mount. */
void protect_with_text(struct guard *guard, const char *path, struct span text);

/* Protects the files and links that lead from a work tree to its git folders. */
void protect_git_pointers(struct guard *guard, const struct repository *repository);
