#include "gateway/keeper/workspace/tools.h"

#include <sys/stat.h>

#include "base/map.h"
#include "gateway/keeper/guard/hide.h"
#include "gateway/keeper/paths/programs.h"
#include "gateway/keeper/workspace/installation.h"
#include "gateway/keeper/workspace/reach.h"
#include "gateway/keeper/workspace/shebang.h"

struct gathering {
    struct tools *tools;
    struct installation installation;
    struct map seen;
    struct string_list ends, links;
};

static void gathering_free(struct gathering *gathering)
{
    map_free(&gathering->seen);
}

static void note_links(struct gathering *gathering, const struct route *route)
{
    for (size_t i = 0; i < route->link_count; i++)
        if (!reach_is_systems(route->links[i]))
            string_list_add(&gathering->links, route->links[i], gathering->tools->view->arena);
}

static const char *gather_by_name(struct gathering *gathering, const char *name);

/* False if `path` is no program, or is not to be trusted. */
static bool gather(struct gathering *gathering, const char *path)
{
    const struct view *view = gathering->tools->view;
    if (map_get(&gathering->seen, span_view_string(path)))
        return true;
    struct route route = view_trace(view, path);
    const char *interpreter;
    if (reach_find_doubt(gathering->tools, &route) || !shebang_read(route.end, view->arena, &interpreter))
        return false;
    map_put(&gathering->seen, span_view_string(path), gathering);
    note_links(gathering, &route);
    for (size_t i = 0; i < route.link_count; i++)
        if (!reach_is_systems(route.links[i]))
            installation_add_link(&gathering->installation, route.links[i]);
    installation_add_toolchains(&gathering->installation, path);
    interpreter = interpreter ? gather_by_name(gathering, interpreter) : NULL;
    if (reach_is_systems(route.end))
        return true;
    const char *real = interpreter ? view_trace(view, interpreter).end : "";
    bool is_python = span_starts_with(span_view_string(basename(real)), SPAN("python"));
    installation_add(&gathering->installation, route.end, is_python ? real : NULL);
    return true;
}

/* Gives the path of the first on PATH that can be brought, or NULL. */
static const char *gather_by_name(struct gathering *gathering, const char *name)
{
    struct span rest = span_view_string(programs_search_path());
    const char *path;
    while ((path = programs_next(&rest, name, gathering->tools->view)) && !gather(gathering, path))
        continue;
    return path;
}

static const char *find_first(const struct view *view, const char *name)
{
    struct span rest = span_view_string(programs_search_path());
    return programs_next(&rest, name, view);
}

/* For a program that a mount shows and that is not to be trusted, such as a script of the project or its .venv. It has
 * a choice among the common interpreters alone. False if that does not bring what runs it. */
static bool gather_interpreter(struct gathering *gathering, const char *path, bool may_be_script)
{
    struct tools *tools = gathering->tools;
    if (!path || !view_find_topmost(tools->view, path))
        return false;
    struct route route = view_trace(tools->view, path);
    const char *name = NULL;
    if (!reach_is_doubtful(tools, route.end))
        name = reach_find_rest(tools, &route);
    else if (!may_be_script || !shebang_read(route.end, tools->view->arena, &name) || !name)
        return false;
    path = find_first(tools->view, name);
    return (path && installation_is_common_interpreter(&gathering->installation, name) && gather(gathering, path)) ||
           (may_be_script && gather_interpreter(gathering, path, false));
}

/* One that is not to be trusted needs no bringing if a mount shows it. */
static bool check_shown(struct tools *tools, const char *path, const char *name, struct error *error)
{
    if (!path || !programs_can_run(path))
        return error_set(error, "install it, or give the path of its file", "the host has no program \"%s\"", name);
    struct route route = view_trace(tools->view, path);
    const char *doubt = reach_find_doubt(tools, &route);
    if (!doubt)
        return error_set(error, "bring it in with --mount", "%s is neither an ELF file nor a script with #!", path);
    if (reach_is_whole(tools, &route))
        return true;
    error_set(error, NULL, "%s is not followed, since a task could have written it", doubt);
    return error_set_fix(error, "if %s is what you mean, give that path to %s", reach_find_rest(tools, &route),
                         reach_is_doubtful(tools, route.end) ? "--mount" : "--tool");
}

static bool gather_tool(struct gathering *gathering, const struct policy_tool *tool, struct error *error)
{
    struct tools *tools = gathering->tools;
    const char *path = gather_by_name(gathering, tool->name);
    const char *first = find_first(tools->view, tool->name);
    if (gather_interpreter(gathering, first, true))
        path = first;
    if (!path && !check_shown(tools, path = first, tool->name, error))
        return error_wrap(error, "%s", tool->place);
    string_list_add(&tools->folders, route_tidy(path, "..", tools->view->arena), tools->view->arena);
    return true;
}

static void gather_rest(struct gathering *gathering)
{
    const struct view *view = gathering->tools->view;
    const struct installation *installation = &gathering->installation;
    for (size_t i = 0; i < installation->programs.count; i++)
        gather(gathering, installation->programs.items[i]);
    for (size_t i = 0; i < installation->parts.count; i++) {
        struct route route = view_trace(view, installation->parts.items[i]);
        struct stat status;
        if (lstat(route.end, &status) != 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) ||
            reach_find_doubt(gathering->tools, &route) || view_is_too_wide(view, route.end))
            continue;
        note_links(gathering, &route);
        string_list_add(&gathering->ends, route.end, view->arena);
    }
}

/* Whether the sandbox has a folder at this path for the sake of its home or a mount. */
static bool is_folder_inside(const struct view *view, const char *path)
{
    for (size_t i = 0; i < view->mount_count; i++)
        if (route_is_within(view->mounts[i].target, path))
            return true;
    return route_is_within(view->home, path);
}

static bool lies_in_another(const struct string_list *ends, const char *path)
{
    for (size_t i = 0; i < ends->count; i++)
        if (route_is_within(path, ends->items[i]) && strcmp(path, ends->items[i]) != 0)
            return true;
    return false;
}

/* Shows what the host has within `from` at the same place within `to`. */
static void place(const struct gathering *gathering, struct guard *guard, const char *from, const char *to)
{
    struct tools *tools = gathering->tools;
    struct view *view = tools->view;
    for (size_t i = 0; i < gathering->ends.count + gathering->links.count; i++) {
        bool is_link = i >= gathering->ends.count;
        const char *path = is_link ? gathering->links.items[i - gathering->ends.count] : gathering->ends.items[i];
        if (from[0] && !route_is_within(path, from))
            continue;
        const char *target = route_move(path, from, to, view->arena);
        if (reach_is_inside(tools, target) || lies_in_another(&gathering->ends, path))
            continue;
        if (!is_link) {
            *ARENA_PUSH(view->arena, view->mounts, view->mount_count) =
                (struct sandbox_mount){path, target, SANDBOX_READ_ONLY};
            hide_top(guard, path);
        } else if (!is_folder_inside(view, target)) {
            *ARENA_PUSH(view->arena, tools->links, tools->link_count) =
                (struct sandbox_seed){target, view_trace(view, path).end, SANDBOX_SEED_LINK};
        }
    }
}

static void place_all(const struct gathering *gathering, struct guard *guard)
{
    struct view *view = gathering->tools->view;
    place(gathering, guard, "", "");
    /* As where /home is a link on the host. */
    for (size_t i = 0; i < gathering->links.count; i++)
        if (is_folder_inside(view, gathering->links.items[i]))
            place(gathering, guard, view_trace(view, gathering->links.items[i]).end, gathering->links.items[i]);
    const struct string_list *covers = &gathering->installation.covers;
    for (size_t i = 0; i < covers->count; i++)
        view_cover(view, view_trace(view, covers->items[i]).end);
}

bool tools_plan(struct tools *out, struct guard *guard, const char *command, struct error *error)
{
    *out = (struct tools){.view = guard->view};
    CLEANUP(gathering_free) struct gathering gathering = {.tools = out, .installation = {.view = guard->view}};
    for (size_t i = 0; i < guard->view->sandbox->tool_count; i++)
        if (!gather_tool(&gathering, &guard->view->sandbox->tools[i], error))
            return false;
    const char *path = gather_by_name(&gathering, command);
    if (path && !strchr(command, '/') && !reach_is_systems(path))
        out->commands_folder = route_tidy(path, "..", guard->view->arena);
    gather_interpreter(&gathering, find_first(guard->view, command), true);
    gather_rest(&gathering);
    place_all(&gathering, guard);
    out->variables = gathering.installation.variables;
    return true;
}

const char *tools_suggest(struct tools *tools, const char *name)
{
    const char *suggestion = NULL, *interpreter;
    struct span rest = span_view_string(programs_search_path());
    for (const char *path; (path = programs_next(&rest, name, tools->view));) {
        struct route route = view_trace(tools->view, path);
        if (!shebang_read(route.end, tools->view->arena, &interpreter))
            continue;
        bool is_there = reach_is_whole(tools, &route);
        if (is_there && interpreter && interpreter[0] == '/') {
            route = view_trace(tools->view, interpreter);
            name = interpreter;
            is_there = reach_is_whole(tools, &route) || !programs_can_run(route.end);
            rest = (struct span){0};
        }
        if (is_there)
            return NULL;
        if (!suggestion && !reach_is_doubtful(tools, route.end))
            suggestion = reach_find_doubt(tools, &route) ? reach_find_rest(tools, &route) : name;
    }
    return suggestion;
}
