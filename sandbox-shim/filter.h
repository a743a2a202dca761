/* The workload's seccomp filter. */
#pragma once

#include "base/error.h"

/* openat2 can create a setuid file, since a filter cannot see its mode, but bubblewrap cannot do without it. */
enum filter_kind {
    FILTER_PLAIN,   /* no openat2 */
    FILTER_NESTING, /* with openat2 */
    /* For nesting where what the workload writes belongs to the host's root: no openat2, and no extended attributes,
     * with which a nested namespace could give a file capabilities that hold on the host. */
    FILTER_NESTING_AS_ROOT,
};

/* Filters this process and all that it starts. Every exec then waits for an answer on `listener`. */
MUST_USE bool filter_install(enum filter_kind kind, int *listener, struct error *error);

/* Adds a second filter, under which `call`, a SCMP_SYS(…), fails with EPERM. Sets errno. */
MUST_USE bool filter_refuse(int call);
