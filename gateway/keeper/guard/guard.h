/* Keeps a task's mounts from handing over the user's credentials, or a way to run code on the host later. */
#pragma once

#include "gateway/keeper/guard/doubts.h"
#include "gateway/keeper/guard/findings.h"
#include "gateway/keeper/guard/git_choices.h"
#include "gateway/keeper/guard/repository.h"
#include "gateway/keeper/guard/search.h"
#include "gateway/keeper/paths/view.h"

/* A protected path that does not exist. No mount can guard that without a stand-in, so it is watched. */
struct vacancy {
    const char *root; /* the source of the outermost `rw` mount that holds it */
    const char *path;
};

/* A path that a mount guards, for as long as nobody on the host replaces it. */
struct guarded_file {
    const char *path;
    ino_t inode;
    bool is_lost;
};

/* What is not freed by `guard_free` lives in the view's arena. */
struct guard {
    struct view *view;
    struct buffer notice; /* lines for the user, before the task starts */

    struct vacancy *vacancies;
    size_t vacancy_count;
    struct guarded_file *files;
    size_t file_count;
    struct map protected_paths;

    struct doubts doubts;
    struct search search;
    struct repository *repositories; /* those with a work tree */
    size_t repository_count;
    struct string_list users_hooks;   /* core.hooksPath, from the config of the user and the system */
    struct git_choices users_choices; /* for the current folder */
    struct git_choices *choices;      /* for each of `repositories` */
    bool users_choices_vary, has_repository_files, lacks_ignore_file;
    struct string_list worktree_folders; /* the git folders of linked worktrees that lie in `rw` mounts */
    bool holds_other_worktrees;
    struct sandbox_file *masked; /* git's files as the task sees them, by their paths on the host */
    size_t masked_count;
};

/* Adds to the view what is hidden and protected, and the git folders of linked worktrees. Writes nothing in a mount. */
void guard_plan(struct guard *guard, struct view *view);

/* Call it once the workload has gone. */
void guard_find_new_repositories(struct guard *guard, struct findings *findings);

void guard_free(struct guard *guard);
