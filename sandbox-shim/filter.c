#include "sandbox-shim/filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Without SPEC_ALLOW, some kernels slow all filtered code down. */
static int load(enum filter_kind kind, unsigned flags)
{
    flags |= SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter_programs[kind]);
}

/* A signal must not fail an exec that waits for its record. One flag sees to the time after the shim has taken the
 * call, and a much newer one to the time before. */
bool filter_install(enum filter_kind kind, int *listener, struct error *error)
{
    enum {
        FLAGS = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
        RESTART_BEFORE_RECV = 1 << 6,
    };
    *listener = load(kind, FLAGS | RESTART_BEFORE_RECV);
    if (*listener < 0 && errno == EINVAL)
        *listener = load(kind, FLAGS);
    return *listener >= 0 ||
           error_set_errno(error, "use Linux 5.19 or later, outside any other sandbox that watches system calls",
                           "cannot install the system call filter");
}

bool filter_fix_cpus(void)
{
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && load(FILTER_FIXED_CPUS, 0) == 0;
}
