#include "sandbox-shim/exec/exec_log.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include "sandbox-shim/exec/exec_call.h"

/* From Linux 6.6. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

struct exec_log exec_log_start(int listener, int proxy)
{
    /* Only a hint: the caller and the shim take turns on one CPU, which spares waking another. */
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    return (struct exec_log){.listener = listener, .proxy = proxy};
}

int exec_log_fd(const struct exec_log *log)
{
    return log->sent - log->answered < EXEC_LOG_MAX_WAITING ? log->listener : -1;
}

/* This fails only if the caller has been killed. */
static void answer(int listener, struct seccomp_notif_resp response)
{
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

bool exec_log_report(struct exec_log *log, int listener, struct error *error)
{
    if (exec_log_fd(log) < 0)
        return true;
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return errno == ENOENT || errno == EINTR || error_set_errno(error, NULL, "cannot watch the workload's execs");

    CLEANUP(arena_free) struct arena arena = {0};
    struct sandbox_exec exec;
    if (!exec_call_read(&call, &arena, &exec)) {
        /* A search along PATH is no news. The call fails here, or the file could appear just after the check. */
        answer(listener, (struct seccomp_notif_resp){.id = call.id, .error = -ENOENT});
        return true;
    }
    /* If the caller is gone, its pid may have been another's while it was read. */
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) != 0)
        return true;
    log->waiting[log->sent++ % EXEC_LOG_MAX_WAITING] = (struct exec_waiting){listener, call.id};
    CLEANUP(parcel_free) struct parcel parcel = {0};
    sandbox_exec_pack(&exec, &parcel);
    return parcel_send(log->proxy, &parcel, error);
}

void exec_log_resume(struct exec_log *log)
{
    if (log->answered == log->sent)
        return;
    const struct exec_waiting *call = &log->waiting[log->answered++ % EXEC_LOG_MAX_WAITING];
    answer(call->listener, (struct seccomp_notif_resp){.id = call->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}
