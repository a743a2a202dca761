/* The limits on what a task may use, and the names of what can enforce them. */
#pragma once

#include <sched.h>

#include "base/parcel.h"

enum limit_kind {
    LIMIT_MEMORY,  /* bytes */
    LIMIT_CPUS,    /* thousandths of a CPU */
    LIMIT_PIDS,    /* processes and threads */
    LIMIT_DISK,    /* bytes */
    LIMIT_TIMEOUT, /* milliseconds */
    LIMIT_AUDIT,   /* bytes */
    LIMIT_COUNT,
};

enum limit_unit { LIMIT_IN_BYTES, LIMIT_IN_THOUSANDTHS, LIMIT_IN_ONES, LIMIT_IN_MILLISECONDS };

struct limit_traits {
    const char *name, *flag;
    enum limit_unit unit;
    int exit_status; /* of a task that it has ended; 0 if the task goes on */
};

extern const struct limit_traits limit_traits[LIMIT_COUNT];

enum enforcer {
    ENFORCER_NONE, /* there is no such limit */
    ENFORCER_CGROUP_V2,
    ENFORCER_CGROUP_V1,
    ENFORCER_WATCH,
    ENFORCER_AFFINITY,
    ENFORCER_RLIMIT,
    ENFORCER_TMPFS,
    ENFORCER_TIMER,
    ENFORCER_PROXY,
    ENFORCER_COUNT,
};

struct limit {
    uint64_t max;
    enum enforcer enforcer;
    bool is_rounded_up; /* the enforcer cannot hold to what was asked; only the keeper knows */
    int gauge;          /* a cgroup's descriptor that shows whether the limit was hit, or -1 */
};

enum { LIMIT_MAX_CPUS = 8192 };

/* One task's. */
struct limit_set {
    struct limit of[LIMIT_COUNT];
    /* A process joins the task's cgroups by writing "0" to each. */
    int entrances[LIMIT_COUNT];
    size_t entrance_count;
    /* Before Linux 6.2, a process that changes cgroups may lose its affinity. */
    cpu_set_t callers_cpus[LIMIT_MAX_CPUS / CPU_SETSIZE];
};

/* The limits that a task has hit. */
struct limit_hits {
    unsigned kinds;        /* a bit for each */
    enum limit_kind worst; /* the one that ended the task, or else the first; only if there is any */
};

/* Says whether that was news. */
bool limit_hits_add(struct limit_hits *hits, enum limit_kind kind);

/* 0 unless a limit has ended the task. */
int limit_hits_exit_status(const struct limit_hits *hits);

/* The amount as its flag would take it: "512M", say. */
void limit_append_amount(struct buffer *out, enum limit_kind kind, uint64_t amount);

/* Emits `max`, in bytes, CPUs, processes or seconds, and `by`. */
void limit_emit(struct buffer *out, enum limit_kind kind, const struct limit *limit);

void limit_set_pack(const struct limit_set *set, struct parcel *parcel);
void limit_set_unpack(struct parcel *parcel, struct limit_set *out);
