#include "sandbox-shim/files/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/landlock.h"

const char *plan_rest_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/') ? path + length : NULL;
}

static bool is_within_any(const char *path, const struct string_list *folders, bool may_be_equal)
{
    for (size_t i = 0; i < folders->count; i++) {
        const char *rest = plan_rest_within(path, folders->items[i]);
        if (rest && (rest[0] || may_be_equal))
            return true;
    }
    return false;
}

struct step *plan_add(struct plan *plan, enum step_kind kind, const char *target, const char *source)
{
    struct step *step = ARENA_PUSH(plan->arena, plan->steps, plan->count);
    *step = (struct step){.kind = kind, .target = target, .source = source, .tree = -1};
    return step;
}

/* The guards of one mount. Pins are kept apart, since they must all come first, each after its parent's. */
struct guards {
    const struct sandbox_mount *mount;
    const struct sandbox_spec *spec;
    bool is_writable;
    struct plan pins, others;
};

static void add_once(struct plan *plan, enum step_kind kind, const char *folder, struct span rest)
{
    const char *target = arena_printf(plan->arena, "%s%.*s", folder, SPAN_ARG(rest)).ptr;
    for (size_t i = 0; i < plan->count; i++)
        if (plan->steps[i].kind == kind && strcmp(plan->steps[i].target, target) == 0)
            return;
    plan_add(plan, kind, target, NULL);
}

/* A path that cannot be examined may well exist, and the workload might get at it with chmod. */
static bool is_absent(const char *path)
{
    struct stat status;
    return lstat(path, &status) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

static void pin_parents(struct guards *guards, const char *rest)
{
    for (const char *end = strchr(rest + 1, '/'); end && guards->is_writable; end = strchr(end + 1, '/'))
        add_once(&guards->pins, STEP_PIN, guards->mount->target, (struct span){rest, end - rest});
}

/* Or the workload could move a parent away, and put files of its own where the host expects the unchanged ones. */
static void pin_inner_mounts(struct guards *guards)
{
    const struct sandbox_spec *spec = guards->spec;
    for (const struct sandbox_mount *inner = spec->mounts; inner < spec->mounts + spec->mount_count; inner++) {
        const char *rest = plan_rest_within(inner->target, guards->mount->target);
        if (rest && rest[0] && inner->access != SANDBOX_READ_WRITE &&
            !is_absent(arena_printf(guards->pins.arena, "%s%s", guards->mount->source, rest).ptr))
            pin_parents(guards, rest);
    }
}

static void guard_paths(struct guards *guards, enum step_kind kind, const struct string_list *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *rest = plan_rest_within(paths->items[i], guards->mount->source);
        if (!rest || !rest[0] || is_within_any(paths->items[i], &guards->spec->covered, false) ||
            is_absent(paths->items[i]))
            continue;
        pin_parents(guards, rest);
        add_once(&guards->others, kind, guards->mount->target, span_view_string(rest));
    }
}

static void append(struct plan *plan, const struct plan *more)
{
    for (size_t i = 0; i < more->count; i++)
        *ARENA_PUSH(plan->arena, plan->steps, plan->count) = more->steps[i];
}

/* Guards come right after their mount, so they never land on what a later mount puts at the same path. */
void plan_add_mount(struct plan *plan, const struct sandbox_mount *mount, const struct sandbox_spec *spec)
{
    static const enum step_kind kinds[] = {
        [SANDBOX_READ_ONLY] = STEP_READ_ONLY, [SANDBOX_READ_WRITE] = STEP_READ_WRITE, [SANDBOX_SCRATCH] = STEP_SCRATCH};
    bool is_covered = is_within_any(mount->source, &spec->covered, true);
    bool is_held = is_covered || is_within_any(mount->source, &spec->read_only, true);
    enum step_kind kind = is_held ? STEP_READ_ONLY : kinds[mount->access];
    plan_add(plan, kind, mount->target, mount->source);
    if (is_covered) {
        plan_add(plan, STEP_COVER, mount->target, NULL);
        return;
    }

    struct guards guards = {mount, spec, kind != STEP_READ_ONLY, {.arena = plan->arena}, {.arena = plan->arena}};
    if (kind == STEP_READ_WRITE)
        pin_inner_mounts(&guards);
    if (guards.is_writable)
        guard_paths(&guards, STEP_HOLD, &spec->read_only);
    guard_paths(&guards, STEP_COVER, &spec->covered);
    append(plan, &guards.pins);
    append(plan, &guards.others);
}

/* A parent's path is shorter than its child's. Equals keep their order. */
static int compare_targets(const void *left, const void *right)
{
    const struct sandbox_mount *a = *(const struct sandbox_mount *const *)left;
    const struct sandbox_mount *b = *(const struct sandbox_mount *const *)right;
    size_t a_length = strlen(a->target), b_length = strlen(b->target);
    return a_length != b_length ? (a_length > b_length) - (a_length < b_length) : (a > b) - (a < b);
}

static bool check_target(const char *target, const char *fix, struct error *error)
{
    return (target[0] == '/' && target[1] && !plan_rest_within(target, "/proc")) ||
           error_set(error, fix, "the sandbox needs %s for itself", target);
}

/* sandbox-shim/files/home.h says why a home that lasts starts out covered, and plants the other seeds. */
static void add_home(struct plan *plan, const struct sandbox_spec *spec)
{
    if (spec->lasting_home)
        plan_add(plan, STEP_READ_WRITE, spec->home, spec->lasting_home)->is_callers = true;
    plan_add(plan, STEP_TEMPORARY, spec->home, NULL)->mode = 0700;
    for (size_t i = 0; i < spec->seed_count; i++)
        if (!plan_rest_within(spec->seeds[i].path, spec->home))
            plan_add(plan, STEP_LINK, spec->seeds[i].path, spec->seeds[i].text);
}

bool plan_make(const struct sandbox_spec *spec, const struct survey *survey, const struct identity *identity,
               struct arena *arena, struct plan *out, struct error *error)
{
    *out = (struct plan){.arena = arena};
    if (!check_target(spec->home, "set HOME to another folder", error))
        return false;
    plan_add_system(out, spec, survey, identity);
    add_home(out, spec);

    const struct sandbox_mount **mounts = arena_alloc(arena, spec->mount_count + 1, sizeof *mounts);
    for (size_t i = 0; i < spec->mount_count; i++)
        mounts[i] = &spec->mounts[i];
    qsort(mounts, spec->mount_count, sizeof *mounts, compare_targets);
    bool covers_sockets = !(sandbox_landlock_rights(spec->allows_nesting) & LANDLOCK_RIGHT_UNIX_SOCKET);
    for (size_t i = 0; i < spec->mount_count; i++) {
        if (!check_target(mounts[i]->target, "give the mount another target, as in SOURCE:TARGET", error))
            return false;
        size_t first = out->count;
        plan_add_mount(out, mounts[i], spec);
        out->steps[first].is_callers = true;
        /* No socket can be reached through an overlay. */
        if (covers_sockets && out->steps[first].kind != STEP_SCRATCH && !plan_cover_sockets(out, mounts[i], error))
            return false;
    }
    return true;
}
