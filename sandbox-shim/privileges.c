#include "sandbox-shim/privileges.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/landlock.h"
#include "sandbox-shim/obstacle.h"

enum { NOBODY = 65534 };

bool privileges_empty_bounding_set(struct error *error)
{
    int capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability) == 0)
        capability++;
    return (errno == EINVAL && capability > CAP_SETFCAP) || obstacle_explain(error, "cannot give up capabilities");
}

static bool keep_only(uint32_t kept, struct error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{.effective = kept, .permitted = kept}};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || syscall(SYS_capset, &header, sets) != 0)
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
    if (!privileges_empty_bounding_set(error))
        return false;
    if ((geteuid() == 0 && !become_nobody()) || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0)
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
