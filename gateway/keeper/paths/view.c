#include "gateway/keeper/paths/view.h"

#include <errno.h>
#include <fnmatch.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

static const enum sandbox_access access_of_mode[] = {
    [POLICY_MOUNT_RO] = SANDBOX_READ_ONLY,
    [POLICY_MOUNT_RW] = SANDBOX_READ_WRITE,
    [POLICY_MOUNT_SCRATCH] = SANDBOX_SCRATCH,
};

/* Where the kernel shows the host's processes and devices, lychgate's own among them. */
static const char *const kernel_folders[] = {"/proc", "/sys"};

struct route view_trace(const struct view *view, const char *path)
{
    return route_trace(view->current_folder, caller_expand(view->caller, path, view->arena), view->arena);
}

static const struct sandbox_mount *find_mount(const struct view *view, const char *path, bool must_be_writable)
{
    for (size_t i = 0; i < view->mount_count; i++) {
        const struct sandbox_mount *mount = &view->mounts[i];
        if ((mount->access == SANDBOX_READ_WRITE || !must_be_writable) && route_is_within(path, mount->source))
            return mount;
    }
    return view->homes.source && route_is_within(path, view->homes.source) ? &view->homes : NULL;
}

const struct sandbox_mount *view_find_topmost(const struct view *view, const char *inside)
{
    const struct sandbox_mount *topmost = NULL;
    for (const struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++)
        if (route_is_within(inside, mount->target) && (!topmost || route_is_within(mount->target, topmost->target)))
            topmost = mount;
    return topmost;
}

const struct sandbox_mount *view_find_showing(const struct view *view, const struct route *route)
{
    return find_mount(view, route->end, false);
}

const struct sandbox_mount *view_find_outer(const struct view *view, const struct sandbox_mount *mount)
{
    return view_find_topmost(view, route_tidy(mount->target, "..", view->arena));
}

const struct sandbox_mount *view_find_changing(const struct view *view, const struct route *route)
{
    const struct sandbox_mount *mount = find_mount(view, route->end, true);
    for (size_t i = 0; !mount && i < route->link_count; i++)
        mount = find_mount(view, route->links[i], true);
    return mount;
}

bool view_check_links(const struct view *view, const struct route *route, struct error *error)
{
    for (size_t i = 0; i < route->link_count; i++) {
        if (!find_mount(view, route->links[i], true))
            continue;
        error_set(error, NULL, "%s is a symbolic link in an rw mount, where a task can change it", route->links[i]);
        return error_set_fix(error, "if %s is what you mean, write that path", route->end);
    }
    return true;
}

void view_cover(struct view *view, const char *path)
{
    string_list_add(&view->covered, path, view->arena);
}

bool view_is_covered(const struct view *view, const char *path)
{
    return route_is_within_any(path, view->covered.items, view->covered.count);
}

void view_hold(struct view *view, const char *path)
{
    string_list_add(&view->read_only, path, view->arena);
}

bool view_hold_file(struct view *view, const char *path, struct error *error)
{
    struct route route = view_trace(view, path);
    view_hold(view, route.end);
    return view_check_links(view, &route, error);
}

/* Other users' homes count too, where accounts usually have them: root can read them all. */
static bool holds_a_home(const struct view *view, const char *folder)
{
    const char *homes[] = {view->caller->home, view->caller->account_home, "/root", "/home"};
    for (size_t i = 0; i < COUNT(homes); i++)
        if (homes[i] && route_is_within(view_trace(view, homes[i]).end, folder))
            return true;
    struct span name = span_view_string(folder);
    if (!span_drop_prefix(&name, SPAN("/home/")) || span_has_byte(name, '/'))
        return false;
    const struct passwd *account = getpwnam(name.ptr);
    return account && strcmp(account->pw_dir, folder) == 0;
}

static bool is_kernel_folder(const char *path)
{
    return route_is_within_any(path, kernel_folders, COUNT(kernel_folders)) || strcmp(path, "/dev") == 0;
}

/* The sandbox needs its own, and the host's hold every other program's files and sockets. */
static bool is_shared_folder(const char *path)
{
    static const char *const folders[] = {"/tmp", "/var/tmp", "/dev/shm", "/var", "/run", "/etc"};
    return span_is_among(span_view_string(path), folders, COUNT(folders));
}

bool view_is_too_wide(const struct view *view, const char *folder)
{
    return holds_a_home(view, folder) || is_kernel_folder(folder) || is_shared_folder(folder);
}

static bool add_mount(struct view *view, const struct policy_mount *wanted, const char *source, struct error *error)
{
    const char *written = wanted->target ? wanted->target : wanted->source;
    const char *target =
        route_tidy(view->current_folder, caller_expand(view->caller, written, view->arena), view->arena);
    if (access(source, F_OK) < 0)
        return error_set_errno(error, "create it, or leave the mount out", "cannot mount %s", source);
    if (holds_a_home(view, source))
        return error_set(error, "name a folder below it that the task needs, or start lychgate from one",
                         "cannot mount %s, since it is a home folder or holds one", source);
    if (is_kernel_folder(source))
        return error_set(error, "leave the mount out: the sandbox has a /proc and a /dev of its own",
                         "cannot mount %s, since it shows the host's processes or devices", source);
    if (!target[1])
        return error_set(error, "name a folder below it as the target", "cannot mount anything at /");

    size_t index = 0;
    while (index < view->mount_count && strcmp(view->mounts[index].target, target) != 0)
        index++;
    if (index == view->mount_count)
        (void)ARENA_PUSH(view->arena, view->mounts, view->mount_count);
    view->mounts[index] = (struct sandbox_mount){source, target, access_of_mode[wanted->mode]};
    return true;
}

static bool is_in_project(const struct view *view, const char *path)
{
    return find_mount(view, path, false) ||
           (route_is_within(path, view->current_folder) && !view_is_too_wide(view, view->current_folder));
}

static bool starts_with_any(const char *path, const struct string_list *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

/* Only the folders of `end` that the link does not lie in count. */
static bool leads_to_settings(const struct view *view, const char *link, const char *end)
{
    for (const char *slash = end; slash; slash = strchr(slash + 1, '/')) {
        const char *rest = slash + 1;
        const char *path = arena_copy(view->arena, (struct span){end, strchrnul(rest, '/') - end}).ptr;
        if (!route_is_within(link, path) &&
            (rest[0] == '.' || strcmp(path, "/etc") == 0 || strcmp(path, "/run") == 0 ||
             starts_with_any(rest, &view->sandbox->hide) || starts_with_any(rest, &view->sandbox->protect)))
            return true;
    }
    return false;
}

bool view_check_destination(const struct view *view, const struct route *route, struct error *error)
{
    if (!view_check_links(view, route, error))
        return false;
    for (size_t i = 0; i < route->link_count; i++) {
        const char *link = route->links[i];
        if (!is_in_project(view, link) || !leads_to_settings(view, link, route->end))
            continue;
        error_set(error, NULL, "%s is a symbolic link to where keys and settings are kept, and may be a task's work",
                  link);
        return error_set_fix(error, "if %s is what you mean, write that path", route->end);
    }
    return true;
}

/* A link could lead elsewhere once the mount is in place, and the guards within that would then miss their files. */
static bool check_target(const struct view *view, const struct sandbox_mount *mount, struct error *error)
{
    const struct sandbox_mount *outer = view_find_outer(view, mount);
    if (!outer)
        return true;
    struct route route = route_trace(outer->source, mount->target + strlen(outer->target) + 1, view->arena);
    return !route.link_count ||
           error_set(error, "give the mount a target with no link in it",
                     "cannot mount at %s, since %s is a symbolic link", mount->target, route.links[0]);
}

/* A link that the task sees cannot be mounted over. It works once its end is there. */
static void follow_shown_link(struct view *view, const struct route *route)
{
    const struct sandbox_mount *outer = route->link_count ? find_mount(view, route->links[0], false) : NULL;
    if (!outer || strcmp(outer->source, outer->target) != 0)
        return;
    for (struct sandbox_mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++)
        if (mount->source == route->end && route_is_within(mount->target, route->links[0]))
            mount->target = route->end;
}

static bool add_mounts(struct view *view, const struct policy_sandbox *sandbox, struct error *error)
{
    struct route *routes = arena_alloc(view->arena, sandbox->mount_count, sizeof *routes);
    for (size_t i = 0; i < sandbox->mount_count; i++) {
        routes[i] = view_trace(view, sandbox->mounts[i].source);
        if (!add_mount(view, &sandbox->mounts[i], routes[i].end, error))
            return error_wrap(error, "%s", sandbox->mounts[i].place);
    }
    /* An earlier task may have put a link to ~/.ssh in the place of a folder that is mounted by name. */
    for (size_t i = 0; i < sandbox->mount_count; i++) {
        if (!view_check_destination(view, &routes[i], error))
            return error_wrap(error, "%s", sandbox->mounts[i].place);
        follow_shown_link(view, &routes[i]);
    }
    for (size_t i = 0; i < view->mount_count; i++)
        if (!check_target(view, &view->mounts[i], error))
            return false;
    return true;
}

/* The task starts in the current folder wherever a mount of the user's shows it, and otherwise in its home. */
static const char *find_workdir(const struct view *view)
{
    const char *workdir = view->home;
    for (size_t i = 0; i < view->mount_count; i++) {
        const struct sandbox_mount *mount = &view->mounts[i];
        if (!route_is_within(view->current_folder, mount->source))
            continue;
        workdir = route_move(view->current_folder, mount->source, mount->target, view->arena);
        if (strcmp(workdir, view->current_folder) == 0)
            break;
    }
    return workdir;
}

/* A folder that is missing has to be made before it can be covered, or the task could put a policy of its own there. */
static bool cover_own_folder(struct view *view, const char *folder, struct error *error)
{
    struct route route = view_trace(view, folder);
    if (!view_check_links(view, &route, error))
        return error_set_fix(error, "mount less, so that the way to %s is out of the task's reach", folder);
    const struct sandbox_mount *changing = view_find_changing(view, &route);
    if (changing && changing != &view->homes && !route_make_folders(route.end))
        return error_set_errno(error, "mount less, or make that folder", "cannot make %s to cover it", route.end);
    for (size_t i = 0; i < view->mount_count; i++)
        if (route_is_within(view->mounts[i].source, route.end))
            return error_set(error, "leave the mount out, or start lychgate from another folder",
                             "cannot mount %s, since it is lychgate's own", view->mounts[i].source);
    view_cover(view, route.end);
    return true;
}

bool view_plan(const struct policy_sandbox *sandbox, const struct caller *caller, struct arena *arena, struct view *out,
               struct error *error)
{
    static const struct policy_sandbox none = {0};
    sandbox = sandbox ? sandbox : &none;
    CLEANUP(memory_free) char *current = getcwd(NULL, 0);
    if (!current)
        return error_set_errno(error, "change to a folder that exists", "cannot find the current folder");
    const char *home = route_tidy("/", caller->home, arena);
    *out = (struct view){.arena = arena,
                         .caller = caller,
                         .sandbox = sandbox,
                         .current_folder = arena_printf(arena, "%s", current).ptr,
                         .home = home[1] ? home : "/home/lychgate"};

    out->is_current_folder_withheld = sandbox->has_workdir && view_is_too_wide(out, current);
    if (sandbox->has_workdir && !out->is_current_folder_withheld)
        *ARENA_PUSH(arena, out->mounts, out->mount_count) =
            (struct sandbox_mount){out->current_folder, out->current_folder, SANDBOX_READ_ONLY};
    out->homes = (struct sandbox_mount){view_trace(out, caller->homes_folder).end, out->home, SANDBOX_READ_WRITE};
    if (!add_mounts(out, sandbox, error))
        return false;
    out->workdir = find_workdir(out);
    out->is_current_folder_withheld &= out->workdir == out->home;
    return cover_own_folder(out, caller->config_folder, error) && cover_own_folder(out, caller->state_folder, error) &&
           cover_own_folder(out, caller->runtime_folder, error) && cover_own_folder(out, caller->homes_folder, error);
}
