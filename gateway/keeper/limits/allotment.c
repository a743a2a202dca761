#include "gateway/keeper/limits/allotment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/sandbox_link.h"
#include "gateway/keeper/limits/site.h"

enum { MEBIBYTE = 1 << 20, UNATTENDED_TIMEOUT_MS = 3600 * 1000, CPU_PERIOD_US = 100000, ONE_CPU = 1000 };

static bool set_memory_v2(const char *folder, struct limit *limit)
{
    /* A kernel that cannot swap lacks the second file. */
    return cgroup_write(folder, "memory.max", "%" PRIu64, limit->max) &&
           (cgroup_write(folder, "memory.swap.max", "0") || errno == ENOENT) &&
           cgroup_write(folder, "memory.oom.group", "1") &&
           (limit->gauge = cgroup_open(folder, "memory.events", O_RDONLY)) >= 0;
}

static bool set_memory_v1(const char *folder, struct limit *limit)
{
    CLEANUP(fd_close) int control = cgroup_open(folder, "memory.oom_control", O_RDONLY);
    return cgroup_write(folder, "memory.limit_in_bytes", "%" PRIu64, limit->max) &&
           (cgroup_write(folder, "memory.memsw.limit_in_bytes", "%" PRIu64, limit->max) ||
            cgroup_write(folder, "memory.swappiness", "0")) &&
           (limit->gauge = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0 &&
           cgroup_write(folder, "cgroup.event_control", "%d %d", limit->gauge, control);
}

static bool set_cpus_v2(const char *folder, struct limit *limit)
{
    return cgroup_write(folder, "cpu.max", "%" PRIu64 " %d", limit->max * CPU_PERIOD_US / ONE_CPU, CPU_PERIOD_US);
}

static bool set_cpus_v1(const char *folder, struct limit *limit)
{
    return cgroup_write(folder, "cpu.cfs_period_us", "%d", CPU_PERIOD_US) &&
           cgroup_write(folder, "cpu.cfs_quota_us", "%" PRIu64, limit->max * CPU_PERIOD_US / ONE_CPU);
}

static bool set_pids(const char *folder, struct limit *limit)
{
    return cgroup_write(folder, "pids.max", "%" PRIu64, limit->max) &&
           (limit->gauge = cgroup_open(folder, "pids.events", O_RDONLY)) >= 0;
}

/* What can enforce each limit, the best first. The shim's part in each is in sandbox-shim/limits/enforcers.c. */
static const struct choice {
    const char *controller;
    bool (*set_v2)(const char *folder, struct limit *limit);
    bool (*set_v1)(const char *folder, struct limit *limit);
    enum enforcer otherwise;
} choices[LIMIT_COUNT] = {
    [LIMIT_MEMORY] = {"memory", set_memory_v2, set_memory_v1, ENFORCER_WATCH},
    [LIMIT_CPUS] = {"cpu", set_cpus_v2, set_cpus_v1, ENFORCER_AFFINITY},
    [LIMIT_PIDS] = {"pids", set_pids, set_pids, ENFORCER_RLIMIT},
    [LIMIT_DISK] = {.otherwise = ENFORCER_TMPFS},
    [LIMIT_TIMEOUT] = {.otherwise = ENFORCER_TIMER},
    [LIMIT_AUDIT] = {.otherwise = ENFORCER_PROXY},
};

static uint64_t choose_amount(enum limit_kind kind, uint64_t asked, bool has_terminal)
{
    struct sysinfo machine;
    if (!asked && kind == LIMIT_MEMORY && sysinfo(&machine) == 0)
        return (uint64_t)machine.totalram * machine.mem_unit / 2 / MEBIBYTE * MEBIBYTE;
    if (!asked && kind == LIMIT_TIMEOUT && !has_terminal)
        return UNATTENDED_TIMEOUT_MS;
    return asked == POLICY_NO_LIMIT ? 0 : asked;
}

/* Gives the new cgroup's folder, or NULL. */
static const char *add_cgroup(struct allotment *allotment, const char *parent, const char *entrance_name,
                              bool allows_nesting)
{
    struct cgroup *cgroup = &allotment->cgroups[allotment->cgroup_count];
    if (!parent || !cgroup_make(parent, &allotment->arena, cgroup))
        return NULL;
    /* With namespaces of its own a workload can mount the cgroup that it is in, so its limits go one further up. */
    const char *inner = allows_nesting ? arena_printf(&allotment->arena, "%s/inner", cgroup->path).ptr : cgroup->path;
    int entrance = !allows_nesting || mkdir(inner, 0755) == 0 ? cgroup_open(inner, entrance_name, O_WRONLY) : -1;
    if (entrance < 0) {
        cgroup_remove(cgroup);
        return NULL;
    }
    allotment->cgroup_count++;
    allotment->set.entrances[allotment->set.entrance_count++] = entrance;
    return cgroup->path;
}

static void use_v2(struct allotment *allotment, int limits_channel, bool allows_nesting)
{
    struct limit *limits = allotment->set.of;
    if (!limits[LIMIT_MEMORY].max && !limits[LIMIT_CPUS].max && !limits[LIMIT_PIDS].max)
        return;
    struct site site = site_find_v2(limits_channel, limits[LIMIT_CPUS].max, &allotment->arena);
    if (site.folder && site.pids_left < (limits[LIMIT_PIDS].max ? limits[LIMIT_PIDS].max : UINT64_MAX))
        limits[LIMIT_PIDS].max = site.pids_left;
    const char *folder = add_cgroup(allotment, site.folder, "cgroup.procs", allows_nesting);
    for (size_t kind = 0; folder && kind < LIMIT_COUNT; kind++)
        if (limits[kind].max && choices[kind].controller && choices[kind].set_v2(folder, &limits[kind]))
            limits[kind].enforcer = ENFORCER_CGROUP_V2;
}

/* A thread that moves itself through `tasks` takes no machine-wide lock, and so does not wait for RCU. Controllers that
 * share a hierarchy would need one cgroup between them, so only the first of them is used. */
static void use_v1(struct allotment *allotment, enum limit_kind kind, bool allows_nesting)
{
    struct limit *limit = &allotment->set.of[kind];
    struct site site = site_find_v1(choices[kind].controller, &allotment->arena);
    struct stat hierarchy, other;
    if (!site.folder || stat(site.folder, &hierarchy) != 0)
        return;
    for (size_t i = 0; i < allotment->cgroup_count; i++)
        if (fstat(allotment->cgroups[i].lock, &other) != 0 || other.st_dev == hierarchy.st_dev)
            return;
    const char *folder = add_cgroup(allotment, site.folder, "tasks", allows_nesting);
    if (folder && choices[kind].set_v1(folder, limit))
        limit->enforcer = ENFORCER_CGROUP_V1;
}

/* If the shim has failed, it says why on its own channel. */
static void hand_over(struct limit_set *set, int limits_channel)
{
    CLEANUP(parcel_free) struct parcel parcel = {.type = SANDBOX_LIMITS};
    limit_set_pack(set, &parcel);
    UNUSED bool was_heard = parcel_send(limits_channel, &parcel, &(struct error){0});
    for (size_t kind = 0; kind < LIMIT_COUNT; kind++)
        fd_close(&set->of[kind].gauge);
    while (set->entrance_count)
        fd_close(&set->entrances[--set->entrance_count]);
}

void allotment_make(struct allotment *allotment, const struct policy_sandbox *sandbox, bool has_terminal,
                    int limits_channel)
{
    struct limit *limits = allotment->set.of;
    for (size_t kind = 0; kind < LIMIT_COUNT; kind++)
        limits[kind] = (struct limit){.max = choose_amount(kind, sandbox->limits[kind], has_terminal), .gauge = -1};
    sched_getaffinity(0, sizeof allotment->set.callers_cpus, allotment->set.callers_cpus);
    bool has_v2 = site_has_v2();
    if (has_v2)
        use_v2(allotment, limits_channel, sandbox->allows_nesting);
    for (size_t kind = 0; kind < LIMIT_COUNT; kind++) {
        struct limit *limit = &limits[kind];
        if (limit->max && !has_v2 && choices[kind].controller)
            use_v1(allotment, kind, sandbox->allows_nesting);
        if (limit->max && !limit->enforcer) {
            limit->enforcer = choices[kind].otherwise;
            fd_close(&limit->gauge);
        }
        limit->is_rounded_up = limit->enforcer == ENFORCER_AFFINITY && limit->max % ONE_CPU;
        if (limit->is_rounded_up)
            limit->max += ONE_CPU - limit->max % ONE_CPU;
    }
    hand_over(&allotment->set, limits_channel);
}

void allotment_sweep(const struct allotment *allotment)
{
    for (size_t i = 0; i < allotment->cgroup_count; i++)
        cgroup_sweep(&allotment->cgroups[i]);
}

void allotment_free(struct allotment *allotment)
{
    while (allotment->cgroup_count)
        cgroup_remove(&allotment->cgroups[--allotment->cgroup_count]);
    arena_free(&allotment->arena);
}
