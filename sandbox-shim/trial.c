#include "sandbox-shim/trial.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/files/root.h"
#include "sandbox-shim/filter.h"
#include "sandbox-shim/launch.h"
#include "sandbox-shim/network/packets.h"
#include "sandbox-shim/obstacle.h"
#include "sandbox-shim/privileges.h"

/* AppArmor lets a user namespace be made, and then refuses every capability in it. */
static bool try_capability(UNUSED struct sandbox *sandbox, struct error *error)
{
    return setdomainname("", 0) == 0 || obstacle_explain(error, "cannot use the sandbox's namespaces");
}

static bool try_mounts(struct sandbox *sandbox, struct error *error)
{
    CLEANUP(fd_close) int stage = -1;
    struct survey survey = survey_take(sandbox->arena);
    return plan_make(sandbox->spec, &survey, &sandbox->identity, sandbox->arena, &sandbox->plan, error) &&
           root_enter(&sandbox->plan, UINT64_MAX, &stage, error);
}

static bool try_network(struct sandbox *sandbox, struct error *error)
{
    struct network network;
    struct packets packets = {0};
    bool is_wired = network_start(&sandbox->spec->addresses, sandbox->identity.gid, &network, error) &&
                    packets_start(&network, -1, &packets, error);
    netlink_close(&packets.socket);
    return is_wired;
}

static bool try_filter(UNUSED struct sandbox *sandbox, struct error *error)
{
    CLEANUP(fd_close) int listener = -1;
    return privileges_drop_all(error) && filter_install(FILTER_PLAIN, &listener, error);
}

static bool (*const trials[FEATURE_COUNT])(struct sandbox *sandbox, struct error *error) = {
    [FEATURE_NAMESPACES] = try_capability,
    [FEATURE_MOUNTS] = try_mounts,
    [FEATURE_NETWORK] = try_network,
    [FEATURE_SECCOMP] = try_filter,
};

bool trial_run(enum sandbox_feature feature, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct sandbox_spec spec = {.user = "doctor", .home = "/home", .addresses.first = address_from_ipv4(28 << 24)};
    struct sandbox sandbox = {.spec = &spec, .arena = &arena};
    CLEANUP(fd_close) int lifeline = -1;
    pid_t init =
        identity_choose(&spec, &sandbox.identity, error) ? launch_init(&sandbox.identity, &lifeline, error) : -1;
    if (init < 0)
        return false;
    if (init == 0) {
        struct parcel works = {.type = SANDBOX_WORKS};
        launch_exit(trials[feature](&sandbox, error) && parcel_send(SANDBOX_CHANNEL_FD, &works, error), error);
    }
    waitpid(init, NULL, 0);
    return true;
}
