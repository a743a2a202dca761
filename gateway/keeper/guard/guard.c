#include "gateway/keeper/guard/guard.h"

#include <sys/stat.h>

#include "gateway/keeper/guard/git_settings.h"
#include "gateway/keeper/guard/hide.h"
#include "gateway/keeper/guard/protect.h"
#include "gateway/keeper/guard/worktree.h"

static void guard_git_folder(struct guard *guard, const char *folder, const char *hooks_start_from)
{
    protect_git_folder(guard, folder);
    git_settings_guard(guard, folder, hooks_start_from);
}

struct listing {
    struct guard *guard;
    const char *top;
};

/* `git status` enters every submodule that the index names, even in a folder that the search has skipped. */
static void add_submodule(void *context, struct git_index *entry)
{
    const struct listing *listing = context;
    if ((entry->mode & S_IFMT) != GIT_MODE_SUBMODULE)
        return;
    struct view *view = listing->guard->view;
    const char *folder = route_trace(listing->top, buffer_view_string(&entry->path), view->arena).end;
    if (protect_find_root(view, folder))
        search_add(&listing->guard->search, folder);
}

static void add_submodules(struct guard *guard, const struct repository *repository)
{
    if (guard->search.has_skipped_packages)
        repository_list(repository, add_submodule, &(struct listing){guard, repository->top});
}

static void guard_repository(struct guard *guard, struct repository repository)
{
    for (size_t i = 0; i < guard->repository_count; i++)
        if (strcmp(guard->repositories[i].top, repository.top) == 0)
            return;
    *ARENA_PUSH(guard->view->arena, guard->repositories, guard->repository_count) = repository;
    protect_top(guard, repository.top);
    protect_git_pointers(guard, &repository);
    guard_git_folder(guard, repository.own, repository.top);
    if (repository.common != repository.own)
        guard_git_folder(guard, repository.common, repository.top);
    if (view_find_showing(guard->view, &(struct route){.end = repository.common}))
        search_add(&guard->search, repository.common);
}

/* From a linked worktree, a task can write the indexes of the main one and its submodules without seeing their files.
 */
static void doubt_unseen_work_tree(struct guard *guard, const char *git_folder)
{
    struct view *view = guard->view;
    if (!protect_find_root(view, git_folder))
        return;
    bool is_in_work_tree = strcmp(basename(git_folder), ".git") == 0;
    const char *way = is_in_work_tree ? ".." : repository_read_setting(git_folder, "core", "worktree", view->arena);
    if (!way)
        return;
    struct route top = route_trace(git_folder, way, view->arena);
    if (view_find_showing(view, &top) || strcmp(repository_at(top.end, view->arena).own, git_folder) != 0)
        return;
    hide_top(guard, top.end);
    doubts_raise_subfolders(&guard->doubts, top.end);
}

static void on_find(void *context, enum search_find find, const char *folder)
{
    struct guard *guard = context;
    if (find == SEARCH_GIT_FOLDER)
        doubt_unseen_work_tree(guard, folder);
    if (find == SEARCH_WORK_TREE)
        guard_repository(guard, repository_at(folder, guard->view->arena));
    else if (find == SEARCH_GIT_FOLDER)
        guard_git_folder(guard, folder, folder);
    else if (!view_is_covered(guard->view, folder)) /* The task could still get at a repository in it. */
        view_cover(guard->view, folder);
}

/* Only an `rw` mount is searched whole, so that the others cost the same however large they are. */
static void guard_mount(struct guard *guard, const struct sandbox_mount *mount)
{
    struct stat status;
    if (stat(mount->source, &status) != 0 || !S_ISDIR(status.st_mode))
        return;
    hide_top(guard, mount->source);
    protect_top(guard, mount->source);
    protect_from_above(guard, mount->source);
    bool is_writable = mount->access == SANDBOX_READ_WRITE;
    struct repository repository;
    if ((is_writable || repository_has(mount->source, ".git")) &&
        repository_find(mount->source, guard->view->arena, &repository))
        guard_repository(guard, repository);
    if (is_writable || repository_is_git_folder(mount->source))
        search_add(&guard->search, mount->source);
}

static void note_files(struct guard *guard, const struct string_list *paths, size_t first)
{
    struct stat status;
    for (size_t i = first; i < paths->count; i++)
        if (lstat(paths->items[i], &status) == 0)
            *ARENA_PUSH(guard->view->arena, guard->files, guard->file_count) =
                (struct guarded_file){.path = paths->items[i], .inode = status.st_ino};
}

void guard_plan(struct guard *guard, struct view *view)
{
    *guard = (struct guard){.view = view, .search = {.arena = view->arena}};
    doubts_open(&guard->doubts, view);
    size_t first_hidden = view->covered.count, first_held = view->read_only.count;
    worktree_follow_all(guard);
    git_settings_read_users(guard);
    for (size_t i = 0; i < view->mount_count; i++)
        guard_mount(guard, &view->mounts[i]);

    const struct search_listener listener = {on_find, guard};
    search_run(&guard->search, &listener);
    for (size_t i = 0; i < guard->repository_count; i++) {
        add_submodules(guard, &guard->repositories[i]);
        search_run(&guard->search, &listener);
    }
    guard->choices = arena_alloc(view->arena, guard->repository_count, sizeof *guard->choices);
    for (size_t i = 0; i < guard->repository_count; i++)
        guard->choices[i] = git_settings_choose(guard, &guard->repositories[i]);
    worktree_keep_from_pruning(guard);
    hide_tell(guard, first_hidden);
    note_files(guard, &view->covered, first_hidden);
    note_files(guard, &view->read_only, first_held);
}

struct late_search {
    const struct view *view;
    struct findings *findings;
};

static void on_late_find(void *context, enum search_find find, const char *folder)
{
    const struct late_search *late = context;
    bool is_told_by_its_work_tree =
        find == SEARCH_GIT_FOLDER && span_ends_with(span_view_string(folder), SPAN("/.git"));
    if (protect_find_root(late->view, folder) && !is_told_by_its_work_tree)
        findings_add_folder(late->findings, folder, find == SEARCH_CLOSED);
}

void guard_find_new_repositories(struct guard *guard, struct findings *findings)
{
    for (size_t i = 0; i < guard->repository_count; i++)
        add_submodules(guard, &guard->repositories[i]);
    search_again(&guard->search, &(struct search_listener){on_late_find, &(struct late_search){guard->view, findings}});
}

void guard_free(struct guard *guard)
{
    doubts_close(&guard->doubts);
    buffer_free(&guard->notice);
    map_free(&guard->protected_paths);
    search_free(&guard->search);
}
