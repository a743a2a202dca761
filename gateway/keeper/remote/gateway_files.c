#include "gateway/keeper/remote/gateway_files.h"

#include <sys/stat.h>

#include "gateway/keeper/secrets/secret_command.h"

/* Covering a file would not do: when a new one takes its place, the kernel drops the cover. */
static bool hide(const char *path, struct view *view, struct error *error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return true;
    struct route route = view_trace(view, path);
    const struct sandbox_mount *mount = view_find_showing(view, &route);
    if (mount && !S_ISDIR(status.st_mode))
        return error_set(error, "do not mount that folder (--no-workdir, for the current one)",
                         "the gateway has a secret in %s, which lies under the mount %s", route.end, mount->source);
    if (mount || !S_ISDIR(status.st_mode))
        view_cover(view, route.end);
    return view_check_links(view, &route, error);
}

/* A mount that lies below one of the gateway's folders shows nothing of the gateway's, and stays as it is. */
static bool hold(const char *path, struct view *view, struct error *error)
{
    if (stat(path, &(struct stat){0}) < 0)
        return true;
    struct route route = view_trace(view, path);
    return !view_find_changing(view, &route) || view_hold_file(view, path, error);
}

bool gateway_files_guard(const struct gateway_files *files, struct view *view, struct error *error)
{
    for (size_t i = 0; i < files->hidden.count; i++)
        if (!hide(files->hidden.items[i], view, error))
            return false;
    for (size_t i = 0; i < files->held.count; i++)
        if (!hold(files->held.items[i], view, error))
            return false;
    for (size_t i = 0; i < files->words.count; i++)
        if (!secret_command_check_word(files->words.items[i], "the gateway", view, error))
            return false;
    return true;
}
