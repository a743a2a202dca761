#include "gateway/keeper/guard/worktree.h"

#include "base/text.h"
#include "gateway/keeper/guard/protect.h"
#include "gateway/keeper/guard/sight.h"

static bool leads_to(const char *from, const char *path, const char *end, struct arena *arena)
{
    return path && strcmp(route_trace(from, path, arena).end, end) == 0;
}

/* Such a git folder is COMMON/worktrees/NAME. Its `commondir` alone is not believed: a task that can make a git folder
 * anywhere could name any repository there. */
static bool is_linked_worktree(const struct repository *repository, struct arena *arena)
{
    const char *own = repository->own;
    return leads_to(repository->common, "worktrees", route_tidy(own, "..", arena), arena) &&
           strcmp(route_tidy(own, "../..", arena), repository->common) == 0 &&
           leads_to(own, repository_read_pointer(own, "gitdir", "", arena), route_tidy(repository->top, ".git", arena),
                    arena);
}

static bool is_submodule(const struct repository *repository, struct arena *arena)
{
    const char *own = repository->own;
    return repository->common == own &&
           leads_to(own, repository_read_setting(own, "core", "worktree", arena), repository->top, arena);
}

/* A task can dress up any folder that it can write, such as the parent of the next task's, but cannot rename it. */
static bool is_named_for_git(const char *folder, struct arena *arena)
{
    const char *path = arena_printf(arena, "%s/", folder).ptr;
    return strstr(path, ".git/") || strstr(path, "/.bare/");
}

/* The user's own mounts are the first `given_count`, and one of the very folder has the last word. */
static bool is_provided(const struct view *view, size_t given_count, const struct sandbox_mount *wanted)
{
    for (size_t i = 0; i < given_count; i++)
        if (strcmp(view->mounts[i].source, wanted->source) == 0)
            return true;
    return sight_allows(sight_find(view, wanted->source), wanted->access);
}

static void tell_of_refusal(struct guard *guard, const struct repository *repository)
{
    buffer_append_string(&guard->notice, "lychgate: git will not work in ");
    text_append_printable(&guard->notice, span_view_string(repository->top));
    buffer_append_string(&guard->notice, ": its .git leads to ");
    text_append_printable(&guard->notice, span_view_string(repository->own));
    buffer_append_string(
        &guard->notice,
        ", which does not point back or lies in no folder named *.git; if you know that to be right, --mount it\n");
}

static void follow(struct guard *guard, size_t given_count, struct sandbox_mount mount)
{
    struct view *view = guard->view;
    struct arena *arena = view->arena;
    const char *pointer = repository_read_pointer(mount.source, ".git", "gitdir: ", arena);
    if (!pointer)
        return;
    struct repository repository = repository_at(mount.source, arena);
    const char *own_inside = route_tidy(mount.target, pointer, arena);
    bool is_linked = is_linked_worktree(&repository, arena);
    struct sandbox_mount wanted = {repository.common, route_tidy(own_inside, is_linked ? "../.." : ".", arena),
                                   mount.access};
    if (is_provided(view, given_count, &wanted))
        return;
    struct route route = route_trace(mount.source, pointer, arena);
    if ((is_linked || is_submodule(&repository, arena)) && repository_is_git_folder(repository.common) &&
        is_named_for_git(repository.common, arena) && view_check_links(view, &route, &(struct error){0}) &&
        wanted.target[1])
        *ARENA_PUSH(arena, view->mounts, view->mount_count) = wanted;
    else
        tell_of_refusal(guard, &repository);
}

void worktree_follow_all(struct guard *guard)
{
    /* Worktrees share a git folder, and a commit in the most writable must not be lost. */
    static const enum sandbox_access order[] = {SANDBOX_READ_WRITE, SANDBOX_SCRATCH, SANDBOX_READ_ONLY};
    size_t given_count = guard->view->mount_count;
    for (size_t turn = 0; turn < COUNT(order); turn++)
        for (size_t i = 0; i < given_count; i++)
            if (guard->view->mounts[i].access == order[turn])
                follow(guard, given_count, guard->view->mounts[i]);
}

void worktree_keep_from_pruning(struct guard *guard)
{
    struct arena *arena = guard->view->arena;
    for (size_t i = 0; i < guard->worktree_folders.count; i++) {
        const char *folder = guard->worktree_folders.items[i];
        const char *pointer = repository_read_pointer(folder, "gitdir", "", arena);
        if (!pointer)
            continue;
        struct sight sight = sight_find(guard->view, route_trace(folder, pointer, arena).end);
        /* Through a link, what was read could be any file's secret. */
        struct route file = route_trace(folder, "gitdir", arena);
        if (!sight_allows(sight, SANDBOX_READ_WRITE) || file.link_count) {
            protect_path(guard, "/", folder);
            guard->holds_other_worktrees = true;
        } else if (strcmp(sight.inside, pointer) != 0) {
            protect_with_text(guard, file.end, arena_printf(arena, "%s\n", sight.inside));
        }
    }
}
