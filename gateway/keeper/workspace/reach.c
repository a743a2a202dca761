#include "gateway/keeper/workspace/reach.h"

#include <limits.h>
#include <unistd.h>

static const char *const system_folders[] = {"/usr",    "/bin", "/sbin", "/lib", "/lib32", "/lib64",
                                             "/libx32", "/etc", "/proc", "/sys", "/dev"};

bool reach_is_systems(const char *path)
{
    return route_is_within_any(path, system_folders, COUNT(system_folders));
}

static const char *find_project(struct tools *tools)
{
    const struct view *view = tools->view;
    if (!tools->project)
        tools->project = repository_find_project(view);
    if (!tools->project)
        tools->project = view_is_too_wide(view, view->current_folder) ? "" : view->current_folder;
    return tools->project;
}

/* The route's links in turn, and then its end. */
static const char *stop_at(const struct route *route, size_t index)
{
    return index < route->link_count ? route->links[index] : route->end;
}

bool reach_is_doubtful(struct tools *tools, const char *path)
{
    return view_find_changing(tools->view, &(struct route){.end = path}) || view_is_covered(tools->view, path) ||
           (!reach_is_systems(path) && find_project(tools)[0] && route_is_within(path, tools->project));
}

const char *reach_find_doubt(struct tools *tools, const struct route *route)
{
    for (size_t i = 0; i <= route->link_count; i++)
        if (reach_is_doubtful(tools, stop_at(route, i)))
            return stop_at(route, i);
    return NULL;
}

const char *reach_find_rest(struct tools *tools, const struct route *route)
{
    for (size_t i = route->link_count; i--;) {
        if (!reach_is_doubtful(tools, route->links[i]))
            continue;
        char text[PATH_MAX] = "";
        const char *folder = route_tidy(route->links[i], "..", tools->view->arena);
        const char *rest = readlink(route->links[i], text, sizeof text - 1) > 0 ? text : route->end;
        rest = route_tidy(folder, rest, tools->view->arena);
        return strcmp(view_trace(tools->view, rest).end, route->end) == 0 ? rest : route->end;
    }
    return route->end;
}

bool reach_is_inside(const struct tools *tools, const char *path)
{
    for (size_t i = 0; i < tools->link_count; i++)
        if (strcmp(tools->links[i].path, path) == 0)
            return true;
    return reach_is_systems(path) || view_find_topmost(tools->view, path);
}

bool reach_is_whole(const struct tools *tools, const struct route *route)
{
    for (size_t i = 0; i <= route->link_count; i++)
        if (!reach_is_inside(tools, stop_at(route, i)))
            return false;
    return true;
}
