#include "gateway/keeper/guard/git_settings.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "gateway/keeper/guard/git_config.h"
#include "gateway/keeper/guard/hide.h"
#include "gateway/keeper/guard/protect.h"

/* git's own limit. */
enum { MAX_INCLUDE_DEPTH = 10 };

/* A config file and all that it includes. Conditions are taken as met, since a task can meet some, such as onbranch. */
struct reading {
    struct guard *guard;
    struct map seen[2]; /* by whether the file counts as the user's own */
    struct string_list *hooks;
    struct string_list excludes_files;
};

static void reading_free(struct reading *reading)
{
    for (size_t i = 0; i < COUNT(reading->seen); i++)
        map_free(&reading->seen[i]);
}

static void mask(struct guard *guard, const char *path, struct span text)
{
    CLEANUP(buffer_free) struct buffer masked = {0};
    git_config_append_masked(&masked, text);
    if (!span_equal(buffer_view(&masked), text))
        protect_with_text(guard, path, buffer_view(&masked));
}

static const char *copy_value(const struct guard *guard, const struct git_config *config)
{
    return arena_copy(guard->view->arena, buffer_view(&config->value)).ptr;
}

static const char *copy_path(const struct guard *guard, const struct git_config *config)
{
    return caller_expand(guard->view->caller, copy_value(guard, config), guard->view->arena);
}

/* People keep their address for work under a "gitdir:" condition. Here a single star also matches slashes. */
static bool is_about_current_repository(const struct view *view, const char *folder, const struct git_config *config)
{
    struct span pattern = buffer_view(&config->subsection);
    bool ignores_case = span_drop_prefix(&pattern, SPAN("gitdir/i:"));
    struct repository repository;
    if (!(ignores_case || span_drop_prefix(&pattern, SPAN("gitdir:"))) ||
        !repository_find(view->current_folder, view->arena, &repository))
        return false;
    const char *start = span_starts_with(pattern, SPAN("/")) ? "" : "*/";
    if (span_starts_with(pattern, SPAN("~/")) || span_starts_with(pattern, SPAN("./"))) {
        start = pattern.ptr[0] == '~' ? view_trace(view, "~").end : folder;
        pattern = span_skip(pattern, 1);
    }
    pattern =
        arena_printf(view->arena, "%s%.*s%s", start, SPAN_ARG(pattern), span_ends_with(pattern, SPAN("/")) ? "*" : "");
    return fnmatch(pattern.ptr, repository.own, ignores_case ? FNM_CASEFOLD : 0) == 0;
}

static void note_excludes_file(struct reading *reading, const char *path, bool is_in_force)
{
    string_list_add(&reading->excludes_files, path, reading->guard->view->arena);
    if (is_in_force)
        reading->guard->git_excludes_file = path;
}

static void read_file(struct reading *reading, const char *from, const char *name, unsigned depth, bool is_users)
{
    struct guard *guard = reading->guard;
    struct view *view = guard->view;
    struct route route = route_trace(from, name, view->arena);
    if (protect_lists(guard, ".git/config"))
        protect_path(guard, from, name);
    if (depth > MAX_INCLUDE_DEPTH || map_get(&reading->seen[is_users], span_view_string(route.end)))
        return;
    map_put(&reading->seen[is_users], span_view_string(route.end), reading);
    CLEANUP(buffer_wipe) struct buffer text = {0};
    if (!repository_read(route.end, REPOSITORY_CONFIG_MAX_BYTES, &text)) {
        if (errno == EFBIG)
            view_cover(view, route.end);
        else if (errno == EACCES)
            hide_closed_above(view, route.end);
        return;
    }
    if (view_find_showing(view, &route))
        mask(guard, route.end, buffer_view(&text));

    /* Includes start from where the file was named, even if that is a link. */
    const char *folder =
        route_trace("/", route_tidy(route_tidy(from, name, view->arena), "..", view->arena), view->arena).end;
    CLEANUP(git_config_free) struct git_config config = {.rest = buffer_view(&text)};
    while (git_config_next(&config)) {
        bool is_include = git_config_is(&config, "include", "path");
        /* People keep spare identities under headers such as [user "work"], which git does not use. */
        bool is_in_force = is_users && !buffer_size(&config.subsection);
        if (!buffer_size(&config.value))
            continue;
        if (is_include || git_config_is(&config, "includeif", "path"))
            read_file(reading, folder, copy_path(guard, &config), depth + 1,
                      is_users && (is_include || is_about_current_repository(view, folder, &config)));
        else if (git_config_is(&config, "core", "hookspath"))
            string_list_add(reading->hooks, copy_path(guard, &config), view->arena);
        else if (is_in_force && git_config_is(&config, "user", "name"))
            guard->git_name = copy_value(guard, &config);
        else if (is_in_force && git_config_is(&config, "user", "email"))
            guard->git_email = copy_value(guard, &config);
        else if (git_config_is(&config, "core", "excludesfile"))
            note_excludes_file(reading, copy_path(guard, &config), is_in_force);
    }
}

static void protect_hooks(struct guard *guard, const struct string_list *hooks, const char *from)
{
    for (size_t i = 0; i < hooks->count && protect_lists(guard, ".git/hooks"); i++)
        protect_path(guard, from, hooks->items[i]);
}

void git_settings_read_users(struct guard *guard)
{
    struct view *view = guard->view;
    const char *const paths[] = {"/etc/gitconfig",
                                 route_tidy(view->caller->config_folder, "../git/config", view->arena),
                                 caller_expand(view->caller, "~/.gitconfig", view->arena), getenv("GIT_CONFIG_GLOBAL")};
    CLEANUP(reading_free) struct reading reading = {.guard = guard, .hooks = &guard->users_hooks};
    note_excludes_file(&reading, route_tidy(view->caller->config_folder, "../git/ignore", view->arena), true);
    for (size_t i = 0; i < COUNT(paths); i++)
        if (paths[i] && paths[i][0])
            read_file(&reading, view->current_folder, paths[i], 0, true);
    protect_hooks(guard, &guard->users_hooks, "/");
    /* Later tasks get a copy of the ignore file, so a link in its place would hand them any file of the user's. */
    for (size_t i = 0; i < reading.excludes_files.count && protect_lists(guard, ".git/config"); i++)
        if (reading.excludes_files.items[i][0] == '/')
            protect_path(guard, "/", reading.excludes_files.items[i]);
    /* As in git, and as CI jobs set them. */
    guard->git_name = getenv("GIT_AUTHOR_NAME") ? getenv("GIT_AUTHOR_NAME") : guard->git_name;
    guard->git_email = getenv("GIT_AUTHOR_EMAIL") ? getenv("GIT_AUTHOR_EMAIL") : guard->git_email;
}

void git_settings_guard(struct guard *guard, const char *git_folder, const char *hooks_start_from)
{
    struct string_list hooks = {0};
    CLEANUP(reading_free) struct reading reading = {.guard = guard, .hooks = &hooks};
    read_file(&reading, git_folder, "config", 0, false);
    if (repository_has(git_folder, "config.worktree"))
        read_file(&reading, git_folder, "config.worktree", 0, false);
    protect_hooks(guard, &hooks, hooks_start_from);
    protect_hooks(guard, &guard->users_hooks, hooks_start_from);
}
