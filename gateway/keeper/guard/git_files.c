#include "gateway/keeper/guard/git_files.h"

#include "gateway/keeper/guard/git_config.h"
#include "gateway/keeper/guard/protect.h"

#define SYSTEM_CONFIG "/etc/gitconfig"
#define MOUNTED_CONFIG "/etc/gitconfig-mounted"
#define SYSTEM_EXCLUDES "/etc/gitignore"

struct file_list {
    const struct view *view;
    struct arena *arena;
    struct sandbox_file *items;
    size_t count;
};

/* Only where `owner` is the mount that is seen at that path, which is NULL for the sandbox's own root. */
static void add(struct file_list *list, const struct sandbox_mount *owner, const char *inside, struct span content)
{
    const struct view *view = list->view;
    const struct sandbox_mount *topmost = NULL;
    for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++)
        if (route_is_within(inside, mount->target) && (!topmost || route_is_within(mount->target, topmost->target)))
            topmost = mount;
    if (topmost == owner)
        *ARENA_PUSH(list->arena, list->items, list->count) =
            (struct sandbox_file){inside, arena_copy(list->arena, content)};
}

static const char *path_inside(const struct file_list *list, const struct sandbox_mount *mount, const char *path)
{
    return arena_printf(list->arena, "%s%s", mount->target, path + strlen(mount->source)).ptr;
}

static void add_masked(struct file_list *list, const struct sandbox_file *file)
{
    const struct view *view = list->view;
    for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++)
        if (route_is_within(file->path, mount->source) && !view_is_covered(view, file->path))
            add(list, mount, path_inside(list, mount, file->path), file->content);
}

/* For a git folder and those within it, which are its worktrees' and submodules'. */
static void include_for(struct buffer *config, const char *git_folder)
{
    CLEANUP(buffer_free) struct buffer condition = {0};
    buffer_append_string(&condition, "gitdir:");
    route_append_escaped(&condition, git_folder);
    git_config_append_setting(config, "includeIf", buffer_view_string(&condition), "path", MOUNTED_CONFIG);
    buffer_append_byte(&condition, '/');
    git_config_append_setting(config, "includeIf", buffer_view_string(&condition), "path", MOUNTED_CONFIG);
}

/* Branches of a mounted repository work without an upstream, which git could not record. `checkout -b` would fail over
 * that. The task's own clones are left as git makes them. */
static void do_without_upstreams(struct file_list *list, const struct guard *guard, struct buffer *config)
{
    const struct view *view = list->view;
    add(list, NULL, MOUNTED_CONFIG, SPAN("[branch]\n\tautoSetupMerge = false\n[push]\n\tdefault = current\n"));
    for (size_t i = 0; i < guard->repository_count; i++)
        for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++)
            if (route_is_within(guard->repositories[i].common, mount->source))
                include_for(config, path_inside(list, mount, guard->repositories[i].common));
}

static void add_repository_settings(struct file_list *list, const struct guard *guard, struct buffer *config)
{
    CLEANUP(buffer_free) struct buffer excludes = {0};
    /* A task may have put a link to some secret in the place of a file that it could reach. */
    struct route route = view_trace(guard->view, guard->git_excludes_file);
    if (!view_find_changing(guard->view, &route) && !view_is_covered(guard->view, route.end) &&
        repository_read(route.end, REPOSITORY_CONFIG_MAX_BYTES, &excludes)) {
        add(list, NULL, SYSTEM_EXCLUDES, buffer_view(&excludes));
        git_config_append_setting(config, "core", NULL, "excludesFile", SYSTEM_EXCLUDES);
    }
    /* Or else `git gc` fails on their read-only reflogs. */
    if (guard->holds_other_worktrees) {
        git_config_append_setting(config, "gc", NULL, "reflogExpire", "never");
        git_config_append_setting(config, "gc", NULL, "reflogExpireUnreachable", "never");
    }
    if (guard->repository_count && protect_lists(guard, ".git/config"))
        do_without_upstreams(list, guard, config);
}

static void add_settings(struct file_list *list, const struct guard *guard, struct span more)
{
    CLEANUP(buffer_free) struct buffer config = {0};
    git_config_append_setting(&config, "user", NULL, "name", guard->git_name);
    git_config_append_setting(&config, "user", NULL, "email", guard->git_email);
    if (guard->repository_count || guard->vacancy_count)
        add_repository_settings(list, guard, &config);
    buffer_append(&config, more);
    if (buffer_size(&config))
        add(list, NULL, SYSTEM_CONFIG, buffer_view(&config));
}

void git_files_add(const struct guard *guard, struct span settings, struct sandbox_files *files, struct arena *arena)
{
    struct file_list list = {.view = guard->view, .arena = arena};
    for (size_t i = 0; i < files->count; i++)
        *ARENA_PUSH(arena, list.items, list.count) = files->items[i];
    for (size_t i = 0; i < guard->masked_count; i++)
        add_masked(&list, &guard->masked[i]);
    add_settings(&list, guard, settings);
    *files = (struct sandbox_files){list.items, list.count};
}
