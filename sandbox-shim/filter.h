/* The workload's seccomp filters. Their rules are in filters/main.c. */
#pragma once

#include <linux/filter.h>

#include "base/error.h"

/* openat2 can create a setuid file, since a filter cannot see its mode, but bubblewrap cannot do without it. */
enum filter_kind {
    FILTER_PLAIN,   /* no openat2 */
    FILTER_NESTING, /* with openat2 */
    /* For nesting where what the workload writes belongs to the host's root: no openat2, and no extended attributes,
     * with which a nested namespace could give a file capabilities that hold on the host. */
    FILTER_NESTING_AS_ROOT,
    FILTER_FIXED_CPUS, /* goes with one of the others */
    FILTER_KIND_COUNT,
};

/* Compiled by the build, since that takes most of a millisecond. */
extern const struct sock_fprog filter_programs[FILTER_KIND_COUNT];

/* The 32-bit calls that the filters know besides the native ones. The token is 0 if there are none. */
extern const struct filter_arch {
    uint32_t token;
    int execveat;
} filter_second_arch;

/* Filters this process and all that it starts. Every exec then waits for an answer on `listener`. */
MUST_USE bool filter_install(enum filter_kind kind, int *listener, struct error *error);

/* Adds a second filter, under which sched_setaffinity fails with EPERM. Sets errno. */
MUST_USE bool filter_fix_cpus(void);
