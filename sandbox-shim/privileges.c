#include "sandbox-shim/privileges.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/landlock.h"

enum { NOBODY = 65534 };

static bool empty_bounding_set(void)
{
    int capability = 0;
    /* A child of pid 1 at work may drop nothing, and has nothing left to. */
    while (prctl(PR_CAPBSET_DROP, capability) == 0 || prctl(PR_CAPBSET_READ, capability) == 0)
        capability++;
    return errno == EINVAL && capability > CAP_SETFCAP;
}

static bool keep_only(uint32_t kept, struct error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{.effective = kept, .permitted = kept}};
    if (!empty_bounding_set() || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || syscall(SYS_capset, &header, sets) != 0)
        return error_set_errno(error, NULL, "cannot give up capabilities");
    return true;
}

bool privileges_keep_supervising(struct error *error)
{
    return keep_only(1U << CAP_NET_ADMIN | 1U << CAP_SYS_PTRACE, error);
}

/* A user namespace may have no such user, and then its root is some ordinary user of the host. */
static bool become_nobody(void)
{
    UNUSED int has_no_groups = setgroups(0, NULL);
    return prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0 && ((setgid(NOBODY) == 0 && setuid(NOBODY) == 0) || errno == EINVAL);
}

bool privileges_keep_networking(struct error *error)
{
    if (!empty_bounding_set() || (geteuid() == 0 && !become_nobody()) || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0)
        return error_set_errno(error, NULL, "cannot give up root");
    CLEANUP(landlock_close) struct landlock landlock = {.fd = -1};
    return keep_only(1U << CAP_NET_ADMIN, error) &&
           landlock_begin(UINT64_MAX, LANDLOCK_SCOPES_ABSTRACT_SOCKETS | LANDLOCK_SCOPES_SIGNALS, &landlock, error) &&
           landlock_enforce(&landlock, error);
}

bool privileges_drop_all(struct error *error)
{
    return keep_only(0, error);
}
