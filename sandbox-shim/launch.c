#include "sandbox-shim/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/files/tree.h"
#include "sandbox-shim/init.h"
#include "sandbox-shim/privileges.h"
#include "sandbox-shim/second_wall.h"

enum {
    NAMESPACES =
        CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP
};

void launch_exit(bool is_well, const struct error *error)
{
    if (!is_well)
        parcel_send_error(SANDBOX_CHANNEL_FD, SANDBOX_FAILED, error);
    _exit(is_well ? 0 : EXIT_LYCHGATE_FAILED);
}

/* The sandbox's own user could not reach what is root's, so root opens the sources and lends them. */
static bool lend_sources(const struct identity *identity, struct plan *plan, struct error *error)
{
    CLEANUP(identity_lender_close) struct identity_lender lender = {.identity = identity, .user_namespace = -1};
    for (struct step *step = plan->steps; step < plan->steps + plan->count; step++)
        if (step->is_callers && !(tree_open_source(step, error) && identity_lend(&lender, step, error)))
            return false;
    return true;
}

/* The parent writes one byte to the lifeline when the ids are mapped, and holds it open as long as it lives. */
static void become_init(const struct identity *identity, int lifeline)
{
    struct error error;
    bool is_bounded = privileges_empty_bounding_set(&error);
    if (read(lifeline, &(char){0}, 1) != 1)
        _exit(EXIT_LYCHGATE_FAILED);
    if (!is_bounded || !identity_assume(identity, &error))
        launch_exit(false, &error);
    /* A change of user clears this, so it comes after; the parent may have died before. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || poll(&(struct pollfd){.fd = lifeline}, 1, 0) != 0)
        _exit(EXIT_LYCHGATE_FAILED);
}

pid_t launch_init(const struct identity *identity, int *lifeline, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_set_errno(error, NULL, "cannot make a pipe");
        return -1;
    }
    CLEANUP(fd_close) int childs_end = ends[0];
    CLEANUP(fd_close) int parents_end = ends[1];
    pid_t init = identity_fork(NAMESPACES, error);
    if (init == 0) {
        fd_close(&parents_end);
        become_init(identity, childs_end);
    }
    if (init <= 0)
        return init;
    if (identity_map(identity, init, error) &&
        (fd_write_all(parents_end, SPAN("!")) || error_set_errno(error, NULL, "cannot start the sandbox"))) {
        *lifeline = fd_take(&parents_end);
        return init;
    }
    kill(init, SIGKILL);
    waitpid(init, NULL, 0);
    return -1;
}

/* The keeper listens only if it has to move pid 1. */
static void announce_init(const struct sandbox_spec *spec, pid_t init)
{
    CLEANUP(parcel_free) struct parcel parcel = {.type = SANDBOX_FORKED};
    parcel_add_number(&parcel, init);
    UNUSED bool was_heard = parcel_send(spec->limits_channel, &parcel, &(struct error){0});
}

/* Whoever reads a channel or a stream must see it end with pid 1, and not wait for this process too. */
static void close_all_but(int kept)
{
    close_range(0, kept - 1, 0);
    closefrom(kept + 1);
}

bool launch_sandbox(const struct sandbox_spec *spec, const struct survey *survey, struct arena *arena,
                    struct error *error)
{
    struct sandbox sandbox = {.spec = spec, .arena = arena};
    if (!identity_choose(spec, &sandbox.identity, error) ||
        !plan_make(spec, survey, &sandbox.identity, arena, &sandbox.plan, error) || !second_wall_begin(&sandbox, error))
        return false;
    if (sandbox.identity.is_privileged && !(lend_sources(&sandbox.identity, &sandbox.plan, error) &&
                                            identity_lend_streams(&sandbox.identity, spec, error)))
        return false;

    int lifeline = -1;
    pid_t init = launch_init(&sandbox.identity, &lifeline, error);
    if (init < 0)
        return false;
    if (init == 0)
        launch_exit(init_run(&sandbox, error), error);
    announce_init(spec, init);
    close_all_but(lifeline);
    waitpid(init, NULL, 0);
    return true;
}
