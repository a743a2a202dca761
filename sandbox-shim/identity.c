#include "sandbox-shim/identity.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/files/plan.h"
#include "sandbox-shim/obstacle.h"
#include "sandbox-shim/setting.h"

enum {
    /* Above the ranges that systemd and useradd hand out, and below 2^31. */
    FIRST_UNCLAIMED_ID = 0x70000000,
    /* The kernel lets nobody without capabilities map uid 0 into a nested namespace, so root goes by this there. */
    NESTING_ROOT_ID = 1000,
};

static bool has_every_id(void)
{
    CLEANUP(buffer_free) struct buffer map = {0};
    /* If there is no telling, assume the case that takes more care. */
    return !file_read("/proc/self/uid_map", 1 << 16, &map, &(struct error){0}) ||
           span_contains(buffer_view(&map), SPAN(" 4294967295\n"));
}

bool identity_choose(const struct sandbox_spec *spec, struct identity *out, struct error *error)
{
    *out = (struct identity){.uid = geteuid(), .host_uid = geteuid(), .gid = getegid(), .host_gid = getegid()};
    out->is_privileged = out->uid == 0 && has_every_id();
    /* An id for each task, so that tasks share none of the kernel's allowances per user. */
    if (out->is_privileged)
        out->host_uid = out->host_gid = FIRST_UNCLAIMED_ID + getpid();
    if (out->uid == 0 && spec->allows_nesting)
        out->uid = NESTING_ROOT_ID;
    /* The machine's uid 0 may change the kernel's settings with no capability, by whatever id it goes here. */
    return out->is_privileged || access("/proc/sys/kernel/core_pattern", W_OK) != 0 ||
           error_set(error, "start lychgate outside this user namespace, or as an ordinary user",
                     "the workload cannot give up root within this user namespace");
}

pid_t identity_fork(unsigned long namespaces, struct error *error)
{
    pid_t child = (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, NULL, NULL, NULL, NULL);
    if (child < 0)
        obstacle_explain(error, "cannot create the sandbox's namespaces");
    return child;
}

static bool write_process_file(pid_t pid, const char *name, const char *text, struct error *error)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return setting_write(path, text, error);
}

/* Root can also map the other ids but 0 to themselves. Files with an unmapped owner or group cannot be written. */
static bool write_map(pid_t pid, const char *name, unsigned id, unsigned host_id, bool maps_others, struct error *error)
{
    CLEANUP(buffer_free) struct buffer map = {0};
    buffer_printf(&map, "%u %u 1\n", id, host_id);
    if (maps_others && id < host_id) {
        if (id > 1)
            buffer_printf(&map, "1 1 %u\n", id - 1);
        if (id + 1 < host_id)
            buffer_printf(&map, "%u %u %u\n", id + 1, id + 1, host_id - id - 1);
    }
    return write_process_file(pid, name, buffer_view_string(&map), error);
}

bool identity_map(const struct identity *identity, pid_t child, struct error *error)
{
    return (identity->is_privileged || write_process_file(child, "setgroups", "deny", error)) &&
           write_map(child, "uid_map", identity->uid, identity->host_uid, identity->is_privileged, error) &&
           write_map(child, "gid_map", identity->gid, identity->host_gid, identity->is_privileged, error);
}

bool identity_assume(const struct identity *identity, struct error *error)
{
    if (identity->is_privileged &&
        (setgroups(0, NULL) != 0 || setresgid(identity->gid, identity->gid, identity->gid) != 0 ||
         setresuid(identity->uid, identity->uid, identity->uid) != 0))
        return obstacle_explain(error, "cannot give up root's ids");
    /* Hides this process's memory and descriptors from the workload, which is the same user. */
    return prctl(PR_SET_DUMPABLE, 0) == 0 || error_set_errno(error, NULL, "cannot hide the shim from the workload");
}

/* Only a process can make a user namespace; a descriptor then keeps it. */
static int open_user_namespace(const struct identity *identity, struct error *error)
{
    pid_t parent = getpid();
    pid_t holder = identity_fork(CLONE_NEWUSER, error);
    if (holder < 0)
        return -1;
    if (holder == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            pause();
        _exit(0);
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/user", holder);
    int fd = -1;
    if (identity_map(identity, holder, error) && (fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        obstacle_explain(error, "cannot open %s", path);
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
    return fd;
}

static bool lend_as(struct identity_lender *lender, uid_t uid, gid_t gid, struct error *error)
{
    if (lender->user_namespace >= 0 && lender->uid == uid && lender->gid == gid)
        return true;
    struct identity owner = *lender->identity;
    lender->uid = owner.uid = uid;
    lender->gid = owner.gid = gid;
    fd_close(&lender->user_namespace);
    lender->user_namespace = open_user_namespace(&owner, error);
    return lender->user_namespace >= 0;
}

bool identity_lend(struct identity_lender *lender, const struct step *step, struct error *error)
{
    /* Root uses another's folder by a privilege that the workload lacks, so there the workload acts as the owner. */
    struct stat status;
    if (fstat(step->tree, &status) != 0)
        return error_set_errno(error, NULL, "cannot examine %s", step->source);
    bool is_anothers = status.st_uid != 0 && !(status.st_mode & S_IWOTH);
    if (!lend_as(lender, is_anothers ? status.st_uid : 0, is_anothers ? status.st_gid : getegid(), error))
        return false;

    struct mount_attr mapping = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = lender->user_namespace};
    /* Where the file system cannot map ids, the workload reads as a stranger would. */
    return mount_setattr(step->tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &mapping, sizeof mapping) == 0 ||
           step->kind == STEP_READ_ONLY ||
           error_set_errno(error, "run lychgate as an ordinary user, or use a file system with idmapped mounts",
                           "cannot let a task that root started write to %s", step->source);
}

void identity_lender_close(struct identity_lender *lender)
{
    fd_close(&lender->user_namespace);
}

bool identity_lend_streams(const struct identity *identity, const struct sandbox_spec *spec, struct error *error)
{
    for (size_t i = 0; i < COUNT(spec->streams); i++) {
        struct stat status;
        int fd = spec->streams[i];
        bool is_private = isatty(fd) || (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) && status.st_uid == 0);
        if (is_private && fchown(fd, identity->host_uid, -1) != 0)
            return error_set_errno(error, NULL, "cannot hand the standard streams to the workload");
    }
    return true;
}
