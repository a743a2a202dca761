#include "sandbox-shim/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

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

bool privileges_drop_all(struct error *error)
{
    return keep_only(0, error);
}
