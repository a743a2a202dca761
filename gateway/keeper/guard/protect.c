#include "gateway/keeper/guard/protect.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "gateway/keeper/guard/hide.h"

#define GIT_PREFIX ".git/"

const char *protect_find_root(const struct view *view, const char *path)
{
    const char *root = NULL;
    for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++)
        if (mount->access == SANDBOX_READ_WRITE && route_is_within(root ? root : path, mount->source))
            root = mount->source;
    return root;
}

bool protect_lists(const struct guard *guard, const char *name)
{
    const struct string_list *names = &guard->view->sandbox->protect;
    return span_is_among(span_view_string(name), names->items, names->count);
}

/* Whoever mounts the very path as `rw` means it to be written. */
static bool is_asked_for(const struct view *view, const char *path)
{
    for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++)
        if (mount->access == SANDBOX_READ_WRITE && strcmp(mount->source, path) == 0)
            return true;
    return false;
}

/* Hooks are often links to scripts in the work tree. */
static void protect_link_targets(struct guard *guard, const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing) {
        file_require_resources(folder);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_type == DT_LNK || (entry->d_type == DT_UNKNOWN && entry->d_name[0] != '.'))
            protect_path(guard, folder, entry->d_name);
    closedir(listing);
}

static void protect_place(struct guard *guard, const char *path)
{
    struct view *view = guard->view;
    const char *root = protect_find_root(view, path);
    if (!root || is_asked_for(view, path) || map_get(&guard->protected_paths, span_view_string(path)))
        return;
    map_put(&guard->protected_paths, span_view_string(path), guard);
    struct stat status;
    if (lstat(path, &status) == 0) {
        view_hold(view, path);
        if (S_ISDIR(status.st_mode))
            protect_link_targets(guard, path);
    } else if (errno == ENOENT || errno == ENOTDIR) {
        *ARENA_PUSH(view->arena, guard->vacancies, guard->vacancy_count) = (struct vacancy){root, path};
    } else if (errno == EACCES) {
        hide_closed_above(view, path);
    }
}

static const char *protect_links(struct guard *guard, const char *from, const char *path)
{
    struct route route = route_trace(from, path, guard->view->arena);
    for (size_t i = 0; i < route.link_count; i++)
        protect_place(guard, route.links[i]);
    return route.end;
}

void protect_path(struct guard *guard, const char *from, const char *path)
{
    protect_place(guard, protect_links(guard, from, path));
}

static void protect_names(struct guard *guard, const char *folder, bool is_git_folder)
{
    const struct string_list *names = &guard->view->sandbox->protect;
    for (size_t i = 0; i < names->count && protect_find_root(guard->view, folder); i++) {
        struct span name = span_view_string(names->items[i]);
        if (span_drop_prefix(&name, SPAN(GIT_PREFIX)) == is_git_folder)
            protect_path(guard, folder, name.ptr);
    }
}

void protect_top(struct guard *guard, const char *top)
{
    protect_names(guard, top, false);
}

void protect_from_above(struct guard *guard, const char *source)
{
    const struct string_list *names = &guard->view->sandbox->protect;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/'))
            if (span_ends_with(span_view_string(source),
                               arena_printf(guard->view->arena, "/%.*s", (int)(slash - name), name)))
                protect_path(guard, source, slash + 1);
    }
}

void protect_git_folder(struct guard *guard, const char *folder)
{
    protect_names(guard, folder, true);
    if (protect_find_root(guard->view, folder) && protect_lists(guard, GIT_PREFIX "gitdir") &&
        repository_has(folder, "commondir"))
        string_list_add(&guard->worktree_folders, folder, guard->view->arena);
}

void protect_with_text(struct guard *guard, const char *path, struct span text)
{
    size_t index = 0;
    while (index < guard->masked_count && strcmp(guard->masked[index].path, path) != 0)
        index++;
    if (index == guard->masked_count) {
        (void)ARENA_PUSH(guard->view->arena, guard->masked, guard->masked_count);
        view_hold(guard->view, path);
    }
    guard->masked[index] = (struct sandbox_file){.path = path, .content = arena_copy(guard->view->arena, text)};
}

void protect_git_pointers(struct guard *guard, const struct repository *repository)
{
    if (!protect_lists(guard, GIT_PREFIX "config") && !protect_lists(guard, GIT_PREFIX "hooks"))
        return;
    struct arena *arena = guard->view->arena;
    const char *entry = protect_links(guard, repository->top, ".git");
    struct stat status;
    if (lstat(entry, &status) == 0 && !S_ISDIR(status.st_mode))
        protect_place(guard, entry);
    const char *own = repository_read_pointer(repository->top, ".git", "gitdir: ", arena);
    const char *common = repository_read_pointer(repository->own, "commondir", "", arena);
    if (own)
        protect_links(guard, repository->top, own);
    if (common)
        protect_links(guard, repository->own, common);
}
