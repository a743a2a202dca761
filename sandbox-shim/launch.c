#include "sandbox-shim/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/files/tree.h"
#include "sandbox-shim/init.h"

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
static _Noreturn void become_init(const struct sandbox *sandbox, int lifeline)
{
    struct error error;
    char byte;
    if (read(lifeline, &byte, 1) != 1)
        _exit(EXIT_LYCHGATE_FAILED);
    if (identity_assume(&sandbox->identity, &error)) {
        /* A change of user clears this, so it comes after; the parent may have died before. */
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || poll(&(struct pollfd){.fd = lifeline}, 1, 0) != 0)
            _exit(EXIT_LYCHGATE_FAILED);
        if (init_run(sandbox, &error))
            _exit(0);
    }
    parcel_send_error(SANDBOX_CHANNEL_FD, SANDBOX_FAILED, &error);
    _exit(EXIT_LYCHGATE_FAILED);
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

bool launch_sandbox(const struct sandbox_spec *spec, struct arena *arena, struct error *error)
{
    struct sandbox sandbox = {.spec = spec, .arena = arena};
    if (!identity_choose(spec, &sandbox.identity, error) ||
        !plan_make(spec, &sandbox.identity, arena, &sandbox.plan, error))
        return false;
    if (sandbox.identity.is_privileged && !(lend_sources(&sandbox.identity, &sandbox.plan, error) &&
                                            identity_lend_streams(&sandbox.identity, spec, error)))
        return false;

    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) != 0)
        return error_set_errno(error, NULL, "cannot make a pipe");
    pid_t init = identity_fork(LAUNCH_NAMESPACES, error);
    if (init < 0)
        return false;
    if (init == 0) {
        close(lifeline[1]);
        become_init(&sandbox, lifeline[0]);
    }

    bool is_running =
        identity_map(&sandbox.identity, init, error) &&
        (fd_write_all(lifeline[1], SPAN("!")) || error_set_errno(error, NULL, "cannot start the sandbox"));
    if (is_running) {
        announce_init(spec, init);
        close_all_but(lifeline[1]);
    } else {
        kill(init, SIGKILL);
    }
    waitpid(init, NULL, 0);
    return is_running;
}
