#include "gateway/keeper/paths/caller.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

/* The XDG specification has a relative path ignored. Here it would also lead into the workload's folder. */
static const char *absolute_variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : otherwise;
}

static const char *own_folder(const char *variable, struct span usual, struct arena *arena)
{
    return arena_printf(arena, "%s/lychgate", absolute_variable(variable, usual.ptr)).ptr;
}

struct caller caller_find(struct arena *arena)
{
    struct caller caller = {0};
    const struct passwd *account = getpwuid(geteuid());
    caller.user = account ? arena_printf(arena, "%s", account->pw_name).ptr : arena_printf(arena, "u%u", geteuid()).ptr;
    if (account && account->pw_dir[0] == '/')
        caller.account_home = arena_printf(arena, "%s", account->pw_dir).ptr;
    caller.home = absolute_variable("HOME", caller.account_home ? caller.account_home : "/");
    caller.config_folder = own_folder("XDG_CONFIG_HOME", arena_printf(arena, "%s/.config", caller.home), arena);
    caller.state_folder = own_folder("XDG_STATE_HOME", arena_printf(arena, "%s/.local/state", caller.home), arena);
    caller.runtime_folder = own_folder("XDG_RUNTIME_DIR", arena_printf(arena, "/run/user/%u", geteuid()), arena);
    const char *data_folder = own_folder("XDG_DATA_HOME", arena_printf(arena, "%s/.local/share", caller.home), arena);
    caller.homes_folder = arena_printf(arena, "%s/homes", data_folder).ptr;
    return caller;
}

const char *caller_expand(const struct caller *caller, const char *path, struct arena *arena)
{
    bool is_in_home = path[0] == '~' && (path[1] == '\0' || path[1] == '/');
    return is_in_home ? arena_printf(arena, "%s%s", caller->home, path + 1).ptr : path;
}
