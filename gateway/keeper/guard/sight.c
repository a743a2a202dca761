#include "gateway/keeper/guard/sight.h"

bool sight_allows(struct sight sight, enum sandbox_access access)
{
    return sight.inside &&
           (sight.access == access || sight.access == SANDBOX_READ_WRITE || access == SANDBOX_READ_ONLY);
}

struct sight sight_find(const struct view *view, const char *path)
{
    struct sight best = {0};
    for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++) {
        if (!route_is_within(path, mount->source) || view_is_covered(view, path))
            continue;
        struct sight sight = {route_move(path, mount->source, mount->target, view->arena), mount->access};
        if (view_find_topmost(view, sight.inside) == mount &&
            (!sight_allows(best, sight.access) || (best.access == sight.access && strcmp(sight.inside, path) == 0)))
            best = sight;
    }
    return best;
}
