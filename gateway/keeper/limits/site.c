#include "gateway/keeper/limits/site.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/sandbox_link.h"
#include "gateway/keeper/limits/cgroup.h"
#include "gateway/keeper/limits/scope.h"

/* Each is empty, or starts with "max", unless it is set. */
static const char *const limit_files[] = {"memory.max", "memory.high", "memory.swap.max",
                                          "cpu.max",    "cpuset.cpus", "io.max"};

static bool lists(struct span list, struct span wanted)
{
    for (struct span item; span_next(&list, ',', &item);)
        if (span_equal(item, wanted))
            return true;
    return false;
}

/* The cgroup of a process in the hierarchy of `controller`, which is "" for v2. The top one is "". */
static bool find_path(const char *process, const char *controller, struct arena *arena, struct span *out)
{
    struct span lines = cgroup_read(process, "cgroup", arena), line, number, controllers;
    while (span_next(&lines, '\n', &line)) {
        span_split(line, ':', &number, &line);
        span_split(line, ':', &controllers, out);
        if (controller[0] ? !lists(controllers, span_view_string(controller)) : controllers.len > 0)
            continue;
        out->len -= span_equal(*out, SPAN("/"));
        /* Such a path lies outside our cgroup namespace. */
        return !span_starts_with(*out, SPAN("/.."));
    }
    return false;
}

bool site_has_v2(void)
{
    return access(CGROUP_MOUNTS "/cgroup.controllers", F_OK) == 0;
}

struct site site_find_v1(const char *controller, struct arena *arena)
{
    struct span path;
    if (!find_path("/proc/self", controller, arena, &path))
        return (struct site){0};
    return (struct site){arena_printf(arena, CGROUP_MOUNTS "/%s%.*s", controller, SPAN_ARG(path)).ptr, UINT64_MAX};
}

static const char *folder_of(struct span path, struct arena *arena)
{
    return arena_printf(arena, CGROUP_MOUNTS "%.*s", SPAN_ARG(path)).ptr;
}

static struct span parent_of(struct span path)
{
    while (path.len && path.ptr[--path.len] != '/')
        continue;
    return path;
}

static bool is_within(struct span path, struct span ancestor)
{
    return span_drop_prefix(&path, ancestor) && (!path.len || path.ptr[0] == '/');
}

/* Whether the cgroups that a move would leave behind are free of limits. systemd gives nearly every one a pids.max, so
 * for that the task takes along what is left of it. */
static bool may_move(struct span from, struct span to, struct arena *arena, uint64_t *pids_left)
{
    *pids_left = UINT64_MAX;
    for (; !is_within(to, from); from = parent_of(from)) {
        const char *folder = folder_of(from, arena);
        for (size_t i = 0; i < COUNT(limit_files); i++) {
            struct span value = cgroup_read(folder, limit_files[i], arena);
            if (value.len && !span_starts_with(value, SPAN("max")))
                return false;
        }
        uint64_t max, used;
        if (!span_parse_number(cgroup_read(folder, "pids.max", arena), UINT64_MAX, &max))
            continue;
        if (!span_parse_number(cgroup_read(folder, "pids.current", arena), max, &used) || used == max)
            return false;
        *pids_left = max - used < *pids_left ? max - used : *pids_left;
    }
    return true;
}

/* Memory goes first and in one write with pids: it fails where there are processes, while the others alone would turn
 * the cgroup into a threaded one. */
static bool hand_down_controllers(const char *folder, bool wants_cpu)
{
    if (!cgroup_write(folder, "cgroup.subtree_control", "+memory +pids"))
        return false;
    if (wants_cpu)
        cgroup_write(folder, "cgroup.subtree_control", "+cpu");
    return true;
}

/* 0 if the shim has failed. */
static pid_t await_init(int limits_channel)
{
    CLEANUP(parcel_free) struct parcel parcel = {0};
    bool is_forked = parcel_receive(limits_channel, SANDBOX_ANSWER_MAX_BYTES, &parcel) == PARCEL_READY &&
                     parcel.type == SANDBOX_FORKED;
    return is_forked ? (pid_t)parcel_number_up_to(&parcel, INT32_MAX) : 0;
}

/* The shim gets a cgroup beside the task's, and so stays out of its limits. */
static const char *settle_in_scope(pid_t shim, bool wants_cpu, struct arena *arena)
{
    struct span path;
    if (!shim || !scope_start(shim, wants_cpu) ||
        !find_path(arena_printf(arena, "/proc/%d", shim).ptr, "", arena, &path) ||
        !span_contains(span_skip(path, parent_of(path).len), SPAN("/lychgate-")))
        return NULL;
    const char *scope = folder_of(path, arena), *own = arena_printf(arena, "%s/shim", scope).ptr;
    return mkdir(own, 0755) == 0 && cgroup_write(own, "cgroup.procs", "%d", shim) ? scope : NULL;
}

struct site site_find_v2(int limits_channel, bool wants_cpu, struct arena *arena)
{
    struct site site;
    struct span own;
    if (!find_path("/proc/self", "", arena, &own))
        return (struct site){0};
    const char *destination = scope_destination(arena);
    if (destination && may_move(own, span_view_string(destination), arena, &site.pids_left) &&
        (site.folder = settle_in_scope(await_init(limits_channel), wants_cpu, arena)))
        return hand_down_controllers(site.folder, wants_cpu) ? site : (struct site){0};

    /* Only the top cgroup can hold both processes and children with limits. Elsewhere the task's is a sibling. */
    site.folder = folder_of(parent_of(own), arena);
    bool is_usable = access(arena_printf(arena, "%s/cgroup.procs", site.folder).ptr, W_OK) == 0 &&
                     may_move(own, parent_of(own), arena, &site.pids_left) &&
                     hand_down_controllers(site.folder, wants_cpu);
    return is_usable ? site : (struct site){0};
}
