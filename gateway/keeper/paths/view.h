/* Works out what a task sees of the host's files: its mounts, and what stays covered or read-only within them. */
#pragma once

#include "base/sandbox_link.h"
#include "gateway/keeper/paths/caller.h"
#include "gateway/keeper/paths/route.h"
#include "rules/policy.h"

/* All of it lives in `arena`. */
struct view {
    struct arena *arena;
    const struct caller *caller;
    const struct policy_sandbox *sandbox;
    const char *current_folder;      /* on the host */
    const char *home, *workdir;      /* inside */
    bool is_current_folder_withheld; /* since it holds a home, or belongs to the whole system */
    struct sandbox_mount *mounts;
    size_t mount_count;
    struct sandbox_mount homes; /* stands for all the homes that last, which other tasks write to */
    struct string_list covered, read_only;
};

/* Resolves the mounts and covers lychgate's own folders. `sandbox` and `caller` must outlive the view. Where there is
 * no sandbox, `sandbox` is NULL and nothing is mounted. */
MUST_USE bool view_plan(const struct policy_sandbox *sandbox, const struct caller *caller, struct arena *arena,
                        struct view *out, struct error *error);

/* Traces a path as a person wrote it: from the current folder, or from the home with "~". */
struct route view_trace(const struct view *view, const char *path);

/* The mount that shows a route's end, or NULL. */
const struct sandbox_mount *view_find_showing(const struct view *view, const struct route *route);

/* Whether a folder holds too much to be shown unasked: a home, say, or /tmp. */
bool view_is_too_wide(const struct view *view, const char *folder);

/* The mount that is seen at a path inside, or NULL if that lies in none. */
const struct sandbox_mount *view_find_topmost(const struct view *view, const char *inside);

/* The mount in which that one's target lies, or NULL. */
const struct sandbox_mount *view_find_outer(const struct view *view, const struct sandbox_mount *mount);

/* An `rw` mount in which the route's end or one of its links lies, or NULL. */
const struct sandbox_mount *view_find_changing(const struct view *view, const struct route *route);

/* Fails if one of the route's links lies in an `rw` mount, where a task may have planted it or could replace it. */
MUST_USE bool view_check_links(const struct view *view, const struct route *route, struct error *error);

/* As that, and also fails for a link in the current folder or any mount that leads to keys or settings. Such a link
 * may have come with a clone, or from an earlier task that could write there. */
MUST_USE bool view_check_destination(const struct view *view, const struct route *route, struct error *error);

bool view_is_covered(const struct view *view, const char *path);

/* Each takes a route's end. The task then cannot see it, or cannot change it. */
void view_cover(struct view *view, const char *path);
void view_hold(struct view *view, const char *path);

/* Holds a file that the next task will read too, by its path as a person wrote it. */
MUST_USE bool view_hold_file(struct view *view, const char *path, struct error *error);
