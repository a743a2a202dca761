#include "sandbox-shim/trial.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/files/root.h"
#include "sandbox-shim/filter.h"
#include "sandbox-shim/launch.h"
#include "sandbox-shim/network/packets.h"
#include "sandbox-shim/obstacle.h"
#include "sandbox-shim/privileges.h"
#include "sandbox-shim/sandbox.h"

/* AppArmor lets a user namespace be made, and then refuses every capability in it. */
static bool try_capability(UNUSED struct sandbox *sandbox, struct error *error)
{
    return setdomainname("", 0) == 0 || obstacle_explain(error, "cannot use the sandbox's namespaces");
}

static bool try_mounts(struct sandbox *sandbox, struct error *error)
{
    CLEANUP(fd_close) int stage = -1;
    return plan_make(sandbox->spec, &sandbox->identity, sandbox->arena, &sandbox->plan, error) &&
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

static _Noreturn void try_inside(struct sandbox *sandbox, enum sandbox_feature feature, int ids_mapped)
{
    struct error error;
    char byte;
    if (read(ids_mapped, &byte, 1) == 1 &&
        !(identity_assume(&sandbox->identity, &error) && trials[feature](sandbox, &error) &&
          parcel_send(SANDBOX_CHANNEL_FD, &(struct parcel){.type = SANDBOX_WORKS}, &error)))
        parcel_send_error(SANDBOX_CHANNEL_FD, SANDBOX_FAILED, &error);
    _exit(0);
}

bool trial_run(enum sandbox_feature feature, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct sandbox_spec spec = {.user = "doctor", .home = "/home", .addresses.first = address_from_ipv4(28 << 24)};
    struct sandbox sandbox = {.spec = &spec, .arena = &arena};
    int ids_mapped[2];
    if (!identity_choose(&spec, &sandbox.identity, error))
        return false;
    if (pipe2(ids_mapped, O_CLOEXEC) != 0)
        return error_set_errno(error, NULL, "cannot make a pipe");
    pid_t child = identity_fork(LAUNCH_NAMESPACES, error);
    if (child < 0)
        return false;
    if (child == 0) {
        close(ids_mapped[1]);
        try_inside(&sandbox, feature, ids_mapped[0]);
    }
    bool is_mapped = identity_map(&sandbox.identity, child, error) && fd_write_all(ids_mapped[1], SPAN("!"));
    close(ids_mapped[1]);
    waitpid(child, NULL, 0);
    return is_mapped;
}
