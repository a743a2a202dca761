#include "gateway/keeper/paths/programs.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *programs_search_path(void)
{
    const char *path = getenv("PATH");
    return path ? path : "/usr/local/bin:/usr/bin:/bin";
}

bool programs_can_run(const char *path)
{
    struct stat status;
    return access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

const char *programs_next(struct span *rest, const char *name, const struct view *view)
{
    if (strchr(name, '/') && rest->ptr) {
        *rest = (struct span){0};
        return route_tidy(view->current_folder, caller_expand(view->caller, name, view->arena), view->arena);
    }
    for (struct span folder; span_next(rest, ':', &folder);) {
        const char *path = arena_printf(view->arena, "%.*s/%s", SPAN_ARG(folder), name).ptr;
        if (folder.len && path[0] == '/' && programs_can_run(path))
            return path;
    }
    return NULL;
}
