#include "gateway/keeper/guard/git_settings.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "gateway/keeper/guard/git_conditions.h"
#include "gateway/keeper/guard/git_config.h"
#include "gateway/keeper/guard/hide.h"
#include "gateway/keeper/guard/protect.h"
#include "gateway/keeper/guard/sight.h"

/* git's own limit. */
enum { MAX_INCLUDE_DEPTH = 10 };

/* A config file and all that it includes. What is guarded does not depend on conditions, since a task can meet some,
 * such as onbranch. What is chosen does. */
struct reading {
    struct guard *guard;
    struct map seen[2]; /* by whether the file is in force */
    bool is_repeated;   /* so all is guarded already */
    const char *place;  /* a folder of the repository for which conditions are judged */
    bool has_conditions;
    struct git_choices choices;
    struct string_list hooks, copied_files;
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

static void note_file(struct reading *reading, const char **choice, const char *path, bool is_in_force)
{
    string_list_add(&reading->copied_files, path, reading->guard->view->arena);
    if (is_in_force)
        *choice = path;
}

static bool load(struct reading *reading, const struct route *route, struct buffer *text)
{
    struct view *view = reading->guard->view;
    bool is_read = repository_read(route->end, REPOSITORY_CONFIG_MAX_BYTES, text);
    if (reading->is_repeated)
        return is_read;
    if (!is_read && errno == EFBIG)
        view_cover(view, route->end);
    else if (!is_read && errno == EACCES)
        hide_closed_above(view, route->end);
    else if (is_read && view_find_showing(view, route))
        mask(reading->guard, route->end, buffer_view(text));
    return is_read;
}

static void read_file(struct reading *reading, const char *from, const char *name, unsigned depth, bool is_in_force)
{
    struct guard *guard = reading->guard;
    struct view *view = guard->view;
    struct route route = route_trace(from, name, view->arena);
    if (!reading->is_repeated && protect_lists(guard, ".git/config"))
        protect_path(guard, from, name);
    if (depth > MAX_INCLUDE_DEPTH || map_get(&reading->seen[is_in_force], span_view_string(route.end)))
        return;
    map_put(&reading->seen[is_in_force], span_view_string(route.end), reading);
    CLEANUP(buffer_wipe) struct buffer text = {0};
    if (!load(reading, &route, &text))
        return;

    /* Includes start from where the file was named, even if that is a link. */
    const char *folder =
        route_trace("/", route_tidy(route_tidy(from, name, view->arena), "..", view->arena), view->arena).end;
    CLEANUP(git_config_free) struct git_config config = {.rest = buffer_view(&text), .takes_lone_keys = true};
    while (git_config_next(&config)) {
        struct span subsection = buffer_view(&config.subsection);
        bool has_condition = git_config_is(&config, "includeif", "path");
        reading->has_conditions |= has_condition;
        if (is_in_force)
            git_choices_note(&reading->choices, &config, view->arena);
        if (!buffer_size(&config.value))
            continue;
        if (has_condition || git_config_is(&config, "include", "path"))
            read_file(reading, folder, copy_path(guard, &config), depth + 1,
                      is_in_force && (!has_condition || git_condition_holds(view, subsection, folder, reading->place)));
        else if (git_config_is(&config, "core", "hookspath"))
            string_list_add(&reading->hooks, copy_path(guard, &config), view->arena);
        else if (git_config_is(&config, "core", "excludesfile"))
            note_file(reading, &reading->choices.excludes_file, copy_path(guard, &config),
                      is_in_force && !subsection.len);
        else if (git_config_is(&config, "core", "attributesfile"))
            note_file(reading, &reading->choices.attributes_file, copy_path(guard, &config),
                      is_in_force && !subsection.len);
    }
}

static void protect_hooks(struct guard *guard, const struct string_list *hooks, const char *from)
{
    for (size_t i = 0; i < hooks->count && protect_lists(guard, ".git/hooks"); i++)
        protect_path(guard, from, hooks->items[i]);
}

static void read_users(struct reading *reading)
{
    const struct view *view = reading->guard->view;
    const char *folder = route_tidy(view->caller->config_folder, "../git", view->arena);
    const char *chosen = getenv("GIT_CONFIG_GLOBAL");
    note_file(reading, &reading->choices.excludes_file, route_tidy(folder, "ignore", view->arena), true);
    note_file(reading, &reading->choices.attributes_file, route_tidy(folder, "attributes", view->arena), true);
    read_file(reading, "/", "/etc/gitconfig", 0, true);
    read_file(reading, view->current_folder, route_tidy(folder, "config", view->arena), 0, !chosen);
    read_file(reading, view->current_folder, caller_expand(view->caller, "~/.gitconfig", view->arena), 0, !chosen);
    if (chosen && chosen[0])
        read_file(reading, view->current_folder, chosen, 0, true);
    git_choices_note_variables(&reading->choices, view->arena);
}

static bool can_write(const struct view *view)
{
    for (size_t i = 0; i < view->mount_count; i++)
        if (view->mounts[i].access == SANDBOX_READ_WRITE)
            return true;
    return false;
}

void git_settings_read_users(struct guard *guard)
{
    CLEANUP(reading_free) struct reading reading = {.guard = guard, .place = guard->view->current_folder};
    read_users(&reading);
    guard->users_hooks = reading.hooks;
    guard->users_choices = reading.choices;
    guard->users_choices_vary = reading.has_conditions;
    protect_hooks(guard, &guard->users_hooks, "/");
    /* Later tasks get copies of these, so a link in the place of one would hand them any file of the user's. */
    for (size_t i = 0; i < reading.copied_files.count && can_write(guard->view) && protect_lists(guard, ".git/config");
         i++)
        if (reading.copied_files.items[i][0] == '/')
            protect_path(guard, "/", reading.copied_files.items[i]);
}

void git_settings_guard(struct guard *guard, const char *git_folder, const char *hooks_start_from)
{
    CLEANUP(reading_free) struct reading reading = {.guard = guard};
    read_file(&reading, git_folder, "config", 0, false);
    if (repository_has(git_folder, "config.worktree"))
        read_file(&reading, git_folder, "config.worktree", 0, false);
    protect_hooks(guard, &reading.hooks, hooks_start_from);
    protect_hooks(guard, &guard->users_hooks, hooks_start_from);
    guard->has_repository_files |= reading.copied_files.count > 0;
}

static void tell_of_ignore_file(struct guard *guard, const char *top, const char *path)
{
    buffer_append_string(&guard->notice, "lychgate: git will not work in ");
    text_append_printable(&guard->notice, span_view_string(top));
    buffer_append_string(&guard->notice, ": its core.excludesFile is out of the task's sight; if ");
    text_append_printable(&guard->notice, span_view_string(path));
    buffer_append_string(&guard->notice, " is your ignore file, --mount it\n");
}

/* Without the ignore file that a repository names, `git clean` would delete and `git add` commit what it lists. But
 * anyone may have written that name, so the file is not brought in: git is sent to where the task sees it, or stopped.
 */
static void redirect_ignore_file(struct guard *guard, const char *top, const char *config, const char *path)
{
    struct view *view = guard->view;
    struct sight work_tree = sight_find(view, top);
    const char *end = route_trace(top, path, view->arena).end;
    struct stat status;
    CLEANUP(buffer_wipe) struct buffer text = {0};
    if (!sight_allows(work_tree, SANDBOX_READ_WRITE) || lstat(end, &status) != 0 || !status.st_size ||
        !repository_read(config, REPOSITORY_CONFIG_MAX_BYTES, &text))
        return;
    const char *inside = sight_find(view, end).inside;
    /* The setting may come from an included file, which the task need not see. */
    if (inside && strcmp(inside, route_tidy(work_tree.inside, path, view->arena)) == 0 &&
        span_find(buffer_view(&text), span_view_string(basename(path))) != SPAN_NOT_FOUND)
        return;
    CLEANUP(buffer_free) struct buffer shown = {0};
    git_config_append_masked(&shown, buffer_view(&text));
    buffer_append_string(&shown, "\n\n");
    git_config_append_setting(&shown, "core", NULL, "excludesFile", inside ? inside : GIT_UNSEEN_EXCLUDES);
    protect_with_text(guard, config, buffer_view(&shown));
    guard->lacks_ignore_file |= !inside;
    if (!inside)
        tell_of_ignore_file(guard, top, end);
}

static void follow_own_files(struct guard *guard, const char *top, const char *git_folder, const char *name,
                             struct git_choices *choices)
{
    CLEANUP(reading_free) struct reading reading = {.guard = guard, .is_repeated = true, .place = top};
    read_file(&reading, git_folder, name, 0, true);
    choices->has_own_attributes_file |= reading.choices.attributes_file != NULL;
    if (reading.choices.excludes_file)
        redirect_ignore_file(guard, top, route_trace(git_folder, name, guard->view->arena).end,
                             reading.choices.excludes_file);
}

struct git_choices git_settings_choose(struct guard *guard, const struct repository *repository)
{
    CLEANUP(reading_free) struct reading reading = {.guard = guard, .is_repeated = true, .place = repository->top};
    if (guard->users_choices_vary)
        read_users(&reading);
    else
        reading.choices = guard->users_choices;
    if (guard->has_repository_files) {
        follow_own_files(guard, repository->top, repository->common, "config", &reading.choices);
        follow_own_files(guard, repository->top, repository->own, "config.worktree", &reading.choices);
    }
    return reading.choices;
}
