#include "gateway/keeper/guard/git_files.h"

#include <stdlib.h>

#include "gateway/keeper/guard/git_settings.h"
#include "gateway/keeper/guard/protect.h"
#include "gateway/keeper/guard/sight.h"

#define SYSTEM_CONFIG "/etc/gitconfig"
#define MOUNTED_CONFIG "/etc/gitconfig-mounted"
#define READ_ONLY_CONFIG "/etc/gitconfig-read-only"
#define WRITABLE_CONFIG "/etc/gitconfig-writable"
#define STATUS_CONFIG "/etc/gitconfig-status" /* git_wrapper.sh names it too */
#define SYSTEM_EXCLUDES "/etc/gitignore"
#define SYSTEM_ATTRIBUTES "/etc/gitattributes"

#define FILTER "lychgate-hidden"
/* git puts the file's name, quoted, in the place of %f. */
#define KEEP_WHAT_IS_STAGED                                                                                            \
    "git cat-file blob :0:%f 2>/dev/null || "                                                                          \
    "{ echo lychgate: %f is hidden from the task, so only the host can add it to git >&2; exit 1; }"

extern const char git_wrapper[];

struct file_list {
    const struct guard *guard;
    const struct view *view;
    struct arena *arena;
    struct sandbox_file *items;
    size_t count;
};

static void push(struct file_list *list, const char *inside, struct span content)
{
    *ARENA_PUSH(list->arena, list->items, list->count) =
        (struct sandbox_file){inside, arena_copy(list->arena, content)};
}

/* Only where `owner` is the mount that is seen at that path, which is NULL for the sandbox's own root. */
static void add(struct file_list *list, const struct sandbox_mount *owner, const char *inside, struct span content)
{
    if (view_find_topmost(list->view, inside) == owner)
        push(list, inside, content);
}

static void add_masked(struct file_list *list, const struct sandbox_file *file)
{
    const struct view *view = list->view;
    for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++)
        if (route_is_within(file->path, mount->source) && !view_is_covered(view, file->path))
            add(list, mount, route_move(file->path, mount->source, mount->target, list->arena), file->content);
}

static void include_at(struct buffer *config, const char *inside, const char *suffix, const char *path)
{
    CLEANUP(buffer_free) struct buffer condition = {0};
    buffer_append_string(&condition, "gitdir:");
    route_append_escaped(&condition, inside);
    buffer_append_string(&condition, suffix);
    /* A section's header has no way to spell a line break. */
    for (char *found; (found = memchr(condition.data, '\n', condition.end));)
        *found = '?';
    git_config_append_setting(config, "includeIf", buffer_view_string(&condition), "path", path);
}

/* Includes `path` wherever a mount shows the git folder. With a `suffix` of "/", it does so for the git folders within
 * that one instead, which are its worktrees' and submodules'. */
static void include_for(const struct file_list *list, struct buffer *config, const char *git_folder, const char *suffix,
                        const char *path)
{
    const struct view *view = list->view;
    for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++)
        if (route_is_within(git_folder, mount->source))
            include_at(config, route_move(git_folder, mount->source, mount->target, list->arena), suffix, path);
}

/* Branches of a mounted repository work without an upstream, which git could not record. `checkout -b` would fail over
 * that. The task's own clones are left as git makes them. */
static void do_without_upstreams(struct file_list *list, const struct guard *guard, struct buffer *config)
{
    add(list, NULL, MOUNTED_CONFIG, SPAN("[branch]\n\tautoSetupMerge = false\n[push]\n\tdefault = current\n"));
    for (size_t i = 0; i < guard->repository_count; i++) {
        include_for(list, config, guard->repositories[i].common, "", MOUNTED_CONFIG);
        include_for(list, config, guard->repositories[i].common, "/", MOUNTED_CONFIG);
    }
}

/* Gives the new file's path. */
static const char *add_numbered(struct file_list *list, const char *stem, size_t number, const struct buffer *content)
{
    const char *path = arena_printf(list->arena, "%s-%zu", stem, number).ptr;
    add(list, NULL, path, buffer_view(content));
    return path;
}

/* A task may have put a link to some secret in the place of a file that it could reach, as any can a relative one. */
static void append_users_file(struct buffer *out, const struct view *view, const char *top, const char *path)
{
    struct route route = route_trace(top, path, view->arena);
    bool is_within_reach = view_find_changing(view, &route) || path[0] != '/';
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!(route.link_count && is_within_reach) && !view_is_covered(view, route.end) &&
        repository_read(route.end, REPOSITORY_CONFIG_MAX_BYTES, &text))
        buffer_append(out, buffer_view(&text));
}

/* Sets core.`key` to a copy of the file `to`, unless that is `from`, which is in force already, or NULL for none.
 * git starts a relative path from the `top` of each repository. */
static void change_file(struct file_list *list, const char *top, const char *key, const char *from, const char *to,
                        const char *inside, struct buffer *config)
{
    if (from && to[0] == '/' && strcmp(from, to) == 0)
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    append_users_file(&text, list->view, top, to);
    if (!from && !buffer_size(&text))
        return;
    add(list, NULL, inside, buffer_view(&text));
    git_config_append_setting(config, "core", NULL, key, inside);
}

static void change_files(struct file_list *list, const char *top, const struct git_choices *from,
                         const struct git_choices *to, const char *suffix, struct buffer *config)
{
    change_file(list, top, "excludesFile", from->excludes_file, to->excludes_file,
                arena_printf(list->arena, SYSTEM_EXCLUDES "%s", suffix).ptr, config);
    change_file(list, top, "attributesFile", from->attributes_file, to->attributes_file,
                arena_printf(list->arena, SYSTEM_ATTRIBUTES "%s", suffix).ptr, config);
}

static bool is_read_only_mount(const struct sandbox_mount *mount)
{
    return mount && mount->access == SANDBOX_READ_ONLY;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Those mounts are not searched for repositories. A writable mount within one comes later, and gets the filters back.
 */
static void drop_filters_in_read_only_mounts(struct file_list *list, struct buffer *config)
{
    const struct view *view = list->view;
    const struct git_choices *all = &list->guard->users_choices, rest = git_choices_without_filters(*all, list->arena);
    CLEANUP(buffer_free) struct buffer dropped = {0}, restored = {0};
    git_choices_append_changes(&dropped, all, &rest);
    git_choices_append_changes(&restored, &rest, all);
    if (!buffer_size(&dropped))
        return;
    add(list, NULL, READ_ONLY_CONFIG, buffer_view(&dropped));
    add(list, NULL, WRITABLE_CONFIG, buffer_view(&restored));
    const char **targets = arena_alloc(list->arena, view->mount_count, sizeof *targets);
    for (size_t i = 0; i < view->mount_count; i++)
        targets[i] = view->mounts[i].target;
    qsort(targets, view->mount_count, sizeof *targets, compare_paths);
    for (size_t i = 0; i < view->mount_count; i++) {
        const struct sandbox_mount *mount = view_find_topmost(view, targets[i]);
        if (is_read_only_mount(mount) == is_read_only_mount(view_find_outer(view, mount)))
            continue;
        const char *path = is_read_only_mount(mount) ? READ_ONLY_CONFIG : WRITABLE_CONFIG;
        include_at(config, targets[i], "", path);
        include_at(config, targets[i], "/", path);
    }
}

/* The git folders of its submodules and worktrees lie within, and may be mounted apart. */
static bool is_all_read_only(const struct view *view, const char *git_folder)
{
    for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++)
        if (mount->access != SANDBOX_READ_ONLY && route_is_within(mount->source, git_folder))
            return false;
    return !sight_allows(sight_find(view, git_folder), SANDBOX_SCRATCH);
}

/* The user's config may have other settings for a repository than for the current folder. */
static void add_own_choices(struct file_list *list, size_t number, struct buffer *config)
{
    const struct guard *guard = list->guard;
    const char *suffix = arena_printf(list->arena, "-repository-%zu", number).ptr;
    CLEANUP(buffer_free) struct buffer settings = {0};
    const char *own = guard->repositories[number].own;
    /* Nothing can be committed there, and `git status` would fail over a filter that is missing or has to write. */
    bool is_read_only = is_all_read_only(list->view, own);
    struct git_choices choices =
        is_read_only ? git_choices_without_filters(guard->choices[number], list->arena) : guard->choices[number];
    git_choices_append_changes(&settings, &guard->users_choices, &choices);
    change_files(list, guard->repositories[number].top, &guard->users_choices, &choices, suffix, &settings);
    if (!buffer_size(&settings))
        return;
    const char *path = add_numbered(list, SYSTEM_CONFIG "-repository", number, &settings);
    include_for(list, config, own, "", path);
    if (is_read_only)
        include_for(list, config, own, "/", path);
}

/* Ignoring keeps `git add -A` off the untracked files. The filter is for the tracked ones, and for `git add -f`. */
static void exclude(struct file_list *list, const struct git_exclusion *exclusion, size_t number, struct buffer *config)
{
    CLEANUP(buffer_free) struct buffer ignored = {0}, attributes = {0}, settings = {0};
    append_users_file(&ignored, list->view, exclusion->repository.top, exclusion->choices->excludes_file);
    buffer_append_byte(&ignored, '\n');
    git_exclusion_append_lines(&ignored, exclusion, "");
    append_users_file(&attributes, list->view, exclusion->repository.top, exclusion->choices->attributes_file);
    buffer_append_byte(&attributes, '\n');
    git_exclusion_append_lines(&attributes, exclusion, " filter=" FILTER);
    git_config_append_setting(&settings, "core", NULL, "excludesFile",
                              add_numbered(list, SYSTEM_EXCLUDES, number, &ignored));
    git_config_append_setting(&settings, "core", NULL, "attributesFile",
                              add_numbered(list, SYSTEM_ATTRIBUTES, number, &attributes));
    git_config_append_setting(&settings, "filter", FILTER, "clean", KEEP_WHAT_IS_STAGED);
    include_for(list, config, exclusion->repository.own, "", add_numbered(list, SYSTEM_CONFIG, number, &settings));
}

/* A task may have put a link to some secret where git looks for a file. */
static bool is_shown_as_it_is(const struct guard *guard, const char *path)
{
    for (size_t i = 0; i < guard->masked_count; i++)
        if (strcmp(guard->masked[i].path, path) == 0)
            return false;
    return sight_find(guard->view, path).inside;
}

/* Only info/attributes outranks a .gitattributes. All the worktrees of a repository share it, so the first exclusion
 * that needs it writes it for the later ones too. */
static void outrank(struct file_list *list, const struct git_exclusions *exclusions, size_t number,
                    struct buffer *config)
{
    const struct view *view = list->view;
    const char *common = exclusions->items[number].repository.common;
    struct route route = route_trace(common, "info/attributes", list->arena);
    CLEANUP(buffer_free) struct buffer attributes = {0};
    if (is_shown_as_it_is(list->guard, route.end) &&
        repository_read(route.end, REPOSITORY_CONFIG_MAX_BYTES, &attributes))
        buffer_append_byte(&attributes, '\n');
    for (size_t i = 0; i < exclusions->count; i++) {
        if (!exclusions->items[i].is_outranked || strcmp(exclusions->items[i].repository.common, common) != 0)
            continue;
        if (i < number)
            return;
        git_exclusion_append_lines(&attributes, &exclusions->items[i], " filter=" FILTER);
    }
    for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++) {
        if (!route_is_within(common, mount->source))
            continue;
        const char *inside = route_move(common, mount->source, mount->target, list->arena);
        if (view_find_topmost(view, inside) != mount || view_is_covered(view, common))
            continue;
        /* A link must give way, or the rules would land in the file at its end, which git may commit. */
        if (route.link_count || !repository_has(common, "info/attributes"))
            push(list, arena_printf(list->arena, "%s/info/", inside).ptr, SPAN("attributes"));
        push(list, route_tidy(inside, "info/attributes", list->arena), buffer_view(&attributes));
    }
    /* Or else `git gc` complains that it cannot write info/refs. */
    git_config_append_setting(config, "repack", NULL, "updateServerInfo", "false");
}

static void add_repository_settings(struct file_list *list, const struct guard *guard, struct buffer *config)
{
    change_files(list, list->view->current_folder, &(struct git_choices){0}, &guard->users_choices, "", config);
    drop_filters_in_read_only_mounts(list, config);
    for (size_t i = 0; i < guard->repository_count; i++)
        add_own_choices(list, i, config);
    if (guard->lacks_ignore_file)
        add(list, NULL, GIT_UNSEEN_EXCLUDES "/empty", SPAN(""));
    /* Or else `git gc` fails on their read-only reflogs. */
    if (guard->holds_other_worktrees) {
        git_config_append_setting(config, "gc", NULL, "reflogExpire", "never");
        git_config_append_setting(config, "gc", NULL, "reflogExpireUnreachable", "never");
    }
    if (guard->repository_count && protect_lists(guard, ".git/config"))
        do_without_upstreams(list, guard, config);
}

static void add_settings(struct file_list *list, const struct guard *guard, const struct git_exclusions *exclusions,
                         struct span more)
{
    CLEANUP(buffer_free) struct buffer config = {0};
    bool may_have_repository = guard->repository_count || guard->vacancy_count;
    struct git_choices choices =
        may_have_repository ? guard->users_choices : git_choices_without_filters(guard->users_choices, list->arena);
    git_choices_append_changes(&config, &(struct git_choices){0}, &choices);
    if (may_have_repository)
        add_repository_settings(list, guard, &config);
    buffer_append(&config, more);
    if (exclusions->changes_status) {
        add(list, NULL, STATUS_CONFIG, buffer_view(&config));
        add(list, NULL, GIT_WRAPPER_FOLDER "/git", span_view_string(git_wrapper));
    }
    /* A worktree that shares the attribute, but hides nothing, has no `clean` and so fails to add that file. */
    if (exclusions->count) {
        git_config_append_setting(&config, "filter", FILTER, "smudge", "cat");
        git_config_append_setting(&config, "filter", FILTER, "required", "true");
    }
    for (size_t i = 0; i < exclusions->count; i++) {
        exclude(list, &exclusions->items[i], i, &config);
        if (exclusions->items[i].is_outranked)
            outrank(list, exclusions, i, &config);
    }
    if (buffer_size(&config))
        add(list, NULL, SYSTEM_CONFIG, buffer_view(&config));
}

void git_files_add(const struct guard *guard, const struct git_exclusions *exclusions, struct span settings,
                   struct sandbox_files *files, struct arena *arena)
{
    struct file_list list = {.guard = guard, .view = guard->view, .arena = arena};
    for (size_t i = 0; i < files->count; i++)
        *ARENA_PUSH(arena, list.items, list.count) = files->items[i];
    for (size_t i = 0; i < guard->masked_count; i++)
        add_masked(&list, &guard->masked[i]);
    add_settings(&list, guard, exclusions, settings);
    *files = (struct sandbox_files){list.items, list.count};
}
