/* Finds the files that git in a task must leave alone, since the task sees other content there than the host has. If
 * git recorded that content, the next `git reset --hard` on the host would write it over the real one. */
#pragma once

#include "gateway/keeper/guard/guard.h"

struct git_exclusion {
    struct repository repository;
    const struct git_choices *choices;
    struct string_list names; /* from the top of its work tree; never empty */
    bool is_outranked; /* the repository may give one of them a filter, which core.attributesFile cannot override */
};

/* All of it lives in the view's arena. */
struct git_exclusions {
    struct git_exclusion *items; /* for the repositories that the task can commit to, or start at the top of a mount */
    size_t count;
    bool changes_status; /* the host's `git status` may list one of the files, since .gitignore does not name it */
};

/* Call it once the view is complete. `overlays` are the files of `sandbox.files`, by their paths inside. */
struct git_exclusions git_exclusions_find(const struct guard *guard, struct sandbox_files overlays);

/* Appends a line of gitignore(5) or gitattributes(5) for each name, with `suffix` after its pattern. */
void git_exclusion_append_lines(struct buffer *out, const struct git_exclusion *exclusion, const char *suffix);
