/* Learns about a git repository from its files alone. git itself is never run, since it would run what the
 * repository's config names. Any of these files may be a task's work. Paths are spelled like a route's end. */
#pragma once

#include "gateway/keeper/guard/git_index.h"
#include "gateway/keeper/paths/view.h"

enum { REPOSITORY_CONFIG_MAX_BYTES = 4 << 20 };

struct repository {
    const char *top;    /* of the work tree */
    const char *own;    /* the git folder: HEAD and the index */
    const char *common; /* the config, hooks and objects; another folder than `own` for a linked worktree */
};

/* Reads a regular file, by a path with no link in it, and never waits. Sets errno on failure. */
MUST_USE bool repository_read(const char *path, size_t max_bytes, struct buffer *out);

/* The path that the one-line file `name` in `folder` holds after `prefix`, as written; NULL if there is none. */
const char *repository_read_pointer(const char *folder, const char *name, const char *prefix, struct arena *arena);

/* The last value of a key in the folder's own config, or NULL. */
const char *repository_read_setting(const char *git_folder, const char *section, const char *key, struct arena *arena);

/* Whether `folder` has an entry `name`, of any kind. Sets errno if not. */
bool repository_has(const char *folder, const char *name);

/* Whether git could take the folder for a repository's own, or could again if a task put back what it has removed. */
bool repository_is_git_folder(const char *folder);

/* Follows `top`'s .git wherever it leads, unchecked. */
struct repository repository_at(const char *top, struct arena *arena);

/* The nearest repository whose work tree holds `folder`. */
MUST_USE bool repository_find(const char *folder, struct arena *arena, struct repository *out);

/* The same for one that holds `path` below its top. */
MUST_USE bool repository_find_above(const char *path, struct arena *arena, struct repository *out);

/* The top of the outermost work tree that holds the current folder and is not too wide, or NULL. A task can make a
 * nearer one. */
const char *repository_find_project(const struct view *view);

/* Calls `visit` for each entry of the index, and of its shared part. False if one is there but cannot be read. */
bool repository_list(const struct repository *repository, void (*visit)(void *context, struct git_index *entry),
                     void *context);

/* The same for the entries at or below `path`, which lies in the work tree. Their paths live in `arena`. */
bool repository_list_within(const struct repository *repository, const char *path, struct arena *arena,
                            void (*visit)(void *context, const char *path, const struct git_index *entry),
                            void *context);

/* Whether an entry's `hash` stands for this content. */
bool repository_is_blob(struct span hash, struct span content);

/* Whether the file at `path` has the content that an entry's `hash` stands for. */
bool repository_file_matches(const char *path, struct span hash);
