#include "sandbox-shim/limits/enforcers.h"

#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/filter.h"
#include "sandbox-shim/limits/census.h"
#include "sandbox-shim/limits/field.h"

#define VAST_BYTES (UINT64_C(1) << 50)

enum {
    /* About what a few cores can fill with fresh pages. */
    FASTEST_BYTES_PER_MS = 8 << 20,
    SHORTEST_PAUSE_MS = 10,
    /* Empty files take the kernel's memory and no space, so they have a limit of their own. */
    BYTES_PER_FILE = 4096,
    SPARE_FILES = 1024,
};

static void ask_again_within(struct inspection *inspection, uint64_t pause_ms)
{
    if (pause_ms < inspection->next_in_ms)
        inspection->next_in_ms = pause_ms;
}

static bool has_counted(const struct limit *limit, const char *event)
{
    char text[512];
    ssize_t length = pread(limit->gauge, text, sizeof text, 0);
    return length > 0 && field_number((struct span){text, length}, event) > 0;
}

static bool has_run_out_of_memory(const struct limit *limit, UNUSED struct inspection *inspection)
{
    return has_counted(limit, "oom ");
}

static bool has_refused_a_fork(const struct limit *limit, UNUSED struct inspection *inspection)
{
    return has_counted(limit, "max ");
}

static bool has_rung(const struct limit *limit, UNUSED struct inspection *inspection)
{
    return poll(&(struct pollfd){.fd = limit->gauge, .events = POLLIN}, 1, 0) > 0;
}

static bool holds_too_much(const struct limit *limit, struct inspection *inspection)
{
    uint64_t used = census_memory_bytes(inspection->stage, limit->max);
    /* A count takes time, and sees a shared page more than once if its holders exit meanwhile. */
    if (used > limit->max)
        used = census_memory_bytes(inspection->stage, limit->max);
    if (used <= limit->max)
        ask_again_within(inspection, SHORTEST_PAUSE_MS + (limit->max - used) / FASTEST_BYTES_PER_MS);
    return used > limit->max;
}

static bool has_every_task(const struct limit *limit, UNUSED struct inspection *inspection)
{
    return census_tasks() >= limit->max;
}

static bool is_full(UNUSED const struct limit *limit, struct inspection *inspection)
{
    struct statfs disk;
    return fstatfs(inspection->stage, &disk) == 0 && (!disk.f_bfree || !disk.f_ffree);
}

static bool is_late(const struct limit *limit, struct inspection *inspection)
{
    if (inspection->elapsed_ms < limit->max)
        ask_again_within(inspection, limit->max - inspection->elapsed_ms);
    return inspection->elapsed_ms >= limit->max;
}

/* The kernel counts by user namespace, and pid 1 is in ours. */
static bool cap_tasks(const struct limit *limit)
{
    struct rlimit tasks;
    if (getrlimit(RLIMIT_NPROC, &tasks) != 0)
        return false;
    tasks.rlim_max = tasks.rlim_cur = tasks.rlim_cur <= limit->max ? tasks.rlim_cur : limit->max + 1;
    return setrlimit(RLIMIT_NPROC, &tasks) == 0;
}

/* Takes the caller's CPUs from the present one on, which spreads tasks as the scheduler spread their starts. */
static bool pin_to_cpus(const struct limit *limit)
{
    cpu_set_t allowed[LIMIT_MAX_CPUS / CPU_SETSIZE], chosen[COUNT(allowed)] = {0};
    int first = sched_getcpu();
    if (first < 0 || sched_getaffinity(0, sizeof allowed, allowed) != 0)
        return false;
    for (uint64_t i = 0, wanted = limit->max / 1000; i < LIMIT_MAX_CPUS && wanted; i++)
        if (CPU_ISSET_S((first + i) % LIMIT_MAX_CPUS, sizeof allowed, allowed)) {
            CPU_SET_S((first + i) % LIMIT_MAX_CPUS, sizeof chosen, chosen);
            wanted--;
        }
    return sched_setaffinity(0, sizeof chosen, chosen) == 0 && filter_fix_cpus();
}

/* A pair that is not here needs nothing of the shim. `apply` sets errno. */
static const struct {
    bool (*apply)(const struct limit *limit);
    bool (*is_hit)(const struct limit *limit, struct inspection *inspection);
} enforcers[LIMIT_COUNT][ENFORCER_COUNT] = {
    [LIMIT_MEMORY][ENFORCER_CGROUP_V2] = {NULL, has_run_out_of_memory},
    [LIMIT_MEMORY][ENFORCER_CGROUP_V1] = {NULL, has_rung},
    [LIMIT_MEMORY][ENFORCER_WATCH] = {NULL, holds_too_much},
    [LIMIT_CPUS][ENFORCER_AFFINITY] = {pin_to_cpus, NULL},
    [LIMIT_PIDS][ENFORCER_CGROUP_V2] = {NULL, has_refused_a_fork},
    [LIMIT_PIDS][ENFORCER_CGROUP_V1] = {NULL, has_refused_a_fork},
    [LIMIT_PIDS][ENFORCER_RLIMIT] = {cap_tasks, has_every_task},
    [LIMIT_DISK][ENFORCER_TMPFS] = {NULL, is_full},
    [LIMIT_TIMEOUT][ENFORCER_TIMER] = {NULL, is_late},
};

static bool join_cgroups(const struct limit_set *set, bool is_first)
{
    for (size_t i = 0; i < set->entrance_count; i++)
        if (!fd_write_all(set->entrances[i], SPAN("0")))
            return false;
    /* A namespace shows the cgroups that its maker was in as the top ones. */
    return !set->entrance_count || ((!is_first || unshare(CLONE_NEWCGROUP) == 0) &&
                                    sched_setaffinity(0, sizeof set->callers_cpus, set->callers_cpus) == 0);
}

bool enforcers_apply(const struct limit_set *set, bool is_first, struct error *error)
{
    if (!join_cgroups(set, is_first))
        return error_set_errno(error, NULL, "cannot put the workload in its cgroup");
    for (size_t kind = 0; kind < LIMIT_COUNT; kind++) {
        const struct limit *limit = &set->of[kind];
        if (enforcers[kind][limit->enforcer].apply && !enforcers[kind][limit->enforcer].apply(limit))
            return error_set_errno(error, NULL, "cannot enforce %s", limit_traits[kind].flag);
    }
    return true;
}

bool enforcers_is_hit(const struct limit_set *set, enum limit_kind kind, struct inspection *inspection)
{
    const struct limit *limit = &set->of[kind];
    return enforcers[kind][limit->enforcer].is_hit && enforcers[kind][limit->enforcer].is_hit(limit, inspection);
}

void enforcers_append_stage_options(uint64_t disk_bytes, struct buffer *out)
{
    /* No limit is a vast one, since a tmpfs with no size at all does not count what it holds. */
    uint64_t bytes = disk_bytes < VAST_BYTES ? disk_bytes : VAST_BYTES;
    buffer_printf(out, "mode=0700,size=%" PRIu64 ",nr_inodes=%" PRIu64, bytes, bytes / BYTES_PER_FILE + SPARE_FILES);
}
