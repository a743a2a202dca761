#include "gateway/keeper/process/child.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proxy_link.h"
#include "base/sandbox_link.h"

#define REINSTALL "install lychgate and lychgate-shim together"

enum { CHANNEL_FD = PROXY_CHANNEL_FD, SHIMS_CHANNEL_FD = SANDBOX_CHANNEL_FD };
_Static_assert(CHANNEL_FD == SHIMS_CHANNEL_FD, "both children find their channel in the same place");

/* From the folder of our own program. */
static const char *const shim_places[] = {"lychgate-shim", "../libexec/lychgate/lychgate-shim",
                                          "../libexec/lychgate-shim"};

bool child_start(const struct child_program *program, pid_t *out, struct error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, program->output < 0 ? STDIN_FILENO : program->output, STDOUT_FILENO);
    if (program->is_quiet)
        posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO);
    if (program->input)
        posix_spawn_file_actions_adddup2(&actions, program->input, STDIN_FILENO);
    if (program->channel >= 0)
        posix_spawn_file_actions_adddup2(&actions, program->channel, CHANNEL_FD);
    posix_spawn_file_actions_addclosefrom_np(&actions, CHANNEL_FD + (program->channel >= 0));
    posix_spawn_file_actions_addchdir_np(&actions, "/");

    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                                              (program->has_own_session ? POSIX_SPAWN_SETSID : 0));

    int failure = posix_spawn(out, program->path, &actions, &attributes, (char *const *)program->argv,
                              (char *const *)program->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return !failure || error_set(error, NULL, "cannot start %s: %s", program->path, strerror(failure));
}

int child_reap(pid_t pid)
{
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status;
}

struct child_fate child_describe(int wait_status)
{
    struct child_fate fate;
    const char *name = WIFSIGNALED(wait_status) ? sigabbrev_np(WTERMSIG(wait_status)) : NULL;
    if (WIFSIGNALED(wait_status))
        snprintf(fate.text, sizeof fate.text, "was killed by %s%s", name ? "SIG" : "a signal", name ? name : "");
    else
        snprintf(fate.text, sizeof fate.text, "exited with status %d", WEXITSTATUS(wait_status));
    return fate;
}

int child_exit_status(int wait_status)
{
    enum { SIGNAL_BASE = 128 };
    return WIFSIGNALED(wait_status) ? SIGNAL_BASE + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static bool start_linked(const char *path, const char *const *argv, struct child *out, struct error *error)
{
    CLEANUP(fd_close) int ours = -1;
    CLEANUP(fd_close) int theirs = -1;
    if (!parcel_open_channel(&ours, &theirs))
        return error_set_errno(error, NULL, "cannot make a channel to %s", argv[0]);
    struct child_program program = {.path = path,
                                    .argv = argv,
                                    .environment = (const char *[]){NULL},
                                    .output = -1,
                                    .channel = theirs,
                                    .has_own_session = true};
    if (!child_start(&program, &out->pid, error))
        return false;
    out->channel = fd_take(&ours);
    return true;
}

bool child_find_own_program(char path[static PATH_MAX], struct error *error)
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);
    if (length < 0)
        return error_set_errno(error, "mount /proc", "cannot find lychgate's own program");
    path[length] = '\0';
    return true;
}

bool child_start_proxy(struct child *out, struct error *error)
{
    char path[PATH_MAX];
    /* An upgrade may have replaced the file since a gateway started, and a proxy must be of its keeper's release. */
    return child_find_own_program(path, error) && start_linked(access(path, F_OK) == 0 ? path : "/proc/self/exe",
                                                               (const char *[]){path, PROXY_COMMAND, NULL}, out, error);
}

bool child_start_shim(struct child *out, struct error *error)
{
    char own[PATH_MAX];
    if (!child_find_own_program(own, error))
        return false;
    const char *folder = dirname(own);
    CLEANUP(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < COUNT(shim_places); i++) {
        const char *path = arena_printf(&arena, "%s/%s", folder, shim_places[i]).ptr;
        if (access(path, F_OK) == 0)
            return start_linked(path, (const char *[]){path, NULL}, out, error) || error_set_fix(error, REINSTALL);
    }
    return error_set(error, REINSTALL, "lychgate-shim is neither in %s nor in %s/../libexec/lychgate", folder, folder);
}

int child_kill(struct child *child)
{
    if (!child->pid)
        return 0;
    kill(child->pid, SIGKILL);
    int status = child_reap(child->pid);
    child->pid = 0;
    return status;
}

struct child child_take(struct child *child)
{
    struct child taken = *child;
    *child = (struct child){.channel = -1};
    return taken;
}

void child_close(struct child *child)
{
    child_kill(child);
    fd_close(&child->channel);
}
