#include "sandbox-shim/network/attachment.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/network/packets.h"
#include "sandbox-shim/network/segment.h"
#include "sandbox-shim/privileges.h"

/* The processes of a gateway that has just been killed need a moment to let go. */
enum { VACATE_PAUSE_US = 10 * 1000, VACATE_PAUSES = 50 };

struct attachment {
    const struct attachment_spec *spec;
    struct network network;
    struct packets packets;
    struct segment segment;
    struct mnl_socket *links, *link_changes;
    bool is_over, has_lost_interface;
};

static bool is_segment(const struct attachment *attachment)
{
    return attachment->spec->interface[0];
}

/* An ordinary user has the right only within the user namespace that owns it, as a rootless container's does. */
static bool enter(int namespace, struct error *error)
{
    if (setns(namespace, CLONE_NEWNET) == 0)
        return true;
    CLEANUP(fd_close) int owner = ioctl(namespace, NS_GET_USERNS);
    return (owner >= 0 && setns(owner, CLONE_NEWUSER) == 0 && setns(namespace, CLONE_NEWNET) == 0) ||
           error_set(error, "run this as root, or as the user who started a rootless container",
                     "this user has no right to change that network");
}

static bool check_links(struct attachment *attachment, struct error *error)
{
    struct link link;
    links_drain(attachment->link_changes);
    if (!(is_segment(attachment) ? links_find(attachment->links, attachment->spec->interface, &link)
                                 : links_find_way_out(attachment->links, &link)))
        return error_set_errno(error, NULL, "cannot list the interfaces");
    if (is_segment(attachment)) {
        attachment->is_over |= attachment->has_lost_interface = !link.index;
        return true;
    }
    return !link.index || error_set(error, "start the container with no network, as with `--network none`",
                                    "the network has another way out: its interface %s", link.name);
}

static bool watch_links(struct attachment *attachment, struct error *error)
{
    attachment->links = netlink_open(NETLINK_ROUTE);
    attachment->link_changes = links_watch();
    return (attachment->links && attachment->link_changes) ||
           error_set_errno(error, NULL, "cannot watch the interfaces");
}

/* Only one process can have the queue, so nothing is changed under another gateway. */
static bool claim(struct attachment *attachment, struct error *error)
{
    for (int i = 0; i < VACATE_PAUSES; i++) {
        if (packets_start(&attachment->network, attachment->spec->proxy_channel, &attachment->packets, error))
            return true;
        if (errno != EPERM)
            return false;
        netlink_close(&attachment->packets.socket);
        usleep(VACATE_PAUSE_US);
    }
    return error_set(error, "end that one first; `lychgate ps` lists the tasks", "the network has a gateway already");
}

static bool wire(struct attachment *attachment, struct error *error)
{
    const struct attachment_spec *spec = attachment->spec;
    CLEANUP(fd_close) int namespace = spec->namespace;
    if (!enter(namespace, error) ||
        (is_segment(attachment) && !segment_prepare(spec->interface, &attachment->segment, error)))
        return false;
    attachment->network = network_plan(&spec->addresses, is_segment(attachment) ? NETWORK_SEGMENT : NETWORK_CONTAINER);
    attachment->network.gateway = spec->address;
    attachment->network.prefix_bits = spec->prefix_bits;
    return watch_links(attachment, error) && (is_segment(attachment) || check_links(attachment, error)) &&
           claim(attachment, error) && network_wire(&attachment->network, error);
}

static bool hand_over(const struct attachment *attachment, struct error *error)
{
    const struct attachment_spec *spec = attachment->spec;
    for (int i = 0; i < VACATE_PAUSES; i++) {
        if (network_hand_over(&attachment->network, spec->localhost_ports, spec->localhost_port_count,
                              spec->proxy_channel, error))
            return true;
        if (errno != EADDRINUSE)
            return false;
        usleep(VACATE_PAUSE_US);
    }
    return error_set(error, "stop the program inside that listens there, or attach before it starts",
                     "UDP port 53, or a port of localhost that the policy names, is taken in that network");
}

static bool pass_on_files(const struct attachment *attachment, struct parcel *go, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(parcel_free) struct parcel parcel = {0};
    struct sandbox_files files;
    if (!sandbox_files_unpack(go, &arena, &files))
        return error_set(error, NULL, "lychgate-shim cannot read its orders");
    sandbox_files_pack(&files, &parcel);
    return parcel_send(attachment->spec->proxy_channel, &parcel, error);
}

/* The interface comes last: until the keeper has the namespace, a failure would destroy a virtual one along with it. */
static bool open_up(struct attachment *attachment, struct error *error)
{
    CLEANUP(fd_close) int namespace = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (namespace < 0)
        return error_set_errno(error, NULL, "cannot open the network namespace");
    struct parcel works = {.type = SANDBOX_WORKS};
    parcel_add_fd(&works, namespace);
    return hand_over(attachment, error) &&
           (!is_segment(attachment) || segment_connect(&attachment->segment, &attachment->network, namespace, error)) &&
           privileges_keep_networking(error) && parcel_send(SANDBOX_CHANNEL_FD, &works, error);
}

static bool open_when_told(struct attachment *attachment, struct error *error)
{
    CLEANUP(parcel_free) struct parcel go = {0};
    attachment->is_over = parcel_receive(SANDBOX_CHANNEL_FD, SANDBOX_ORDER_MAX_BYTES, &go) != PARCEL_READY;
    return attachment->is_over || (pass_on_files(attachment, &go, error) && open_up(attachment, error));
}

/* There is no workload to kill for a full log, so the network goes. */
static bool hear_proxy(const struct attachment *attachment, struct error *error)
{
    CLEANUP(parcel_free) struct parcel parcel = {0};
    if (parcel_receive(attachment->spec->proxy_channel, 0, &parcel) != PARCEL_READY || parcel.type != SANDBOX_LOG_FULL)
        return error_set(error, NULL, "the proxy has stopped, so the network is cut");
    CLEANUP(parcel_free) struct parcel hit = {0};
    sandbox_limit_pack(LIMIT_AUDIT, &(struct limit){attachment->spec->log_max_bytes, .enforcer = ENFORCER_PROXY}, &hit);
    return parcel_send(attachment->spec->proxy_channel, &hit, error) &&
           parcel_send(SANDBOX_CHANNEL_FD, &(struct parcel){.type = SANDBOX_LOG_FULL}, error);
}

static bool take_turn(struct attachment *attachment, struct error *error)
{
    enum { KEEPER, PROXY, LINKS, PACKETS, SOURCES };
    struct pollfd watched[SOURCES] = {
        [KEEPER] = {SANDBOX_CHANNEL_FD, POLLIN, 0},
        [PROXY] = {attachment->spec->proxy_channel, POLLIN, 0},
        [LINKS] = {mnl_socket_get_fd(attachment->link_changes), POLLIN, 0},
        [PACKETS] = {packets_fd(&attachment->packets), POLLIN, 0},
    };
    if (TEMP_FAILURE_RETRY(poll(watched, SOURCES, packets_timeout_ms(&attachment->packets))) < 0)
        return error_set_errno(error, NULL, "cannot watch the network");
    attachment->is_over = watched[KEEPER].revents;
    return (!watched[PROXY].revents || hear_proxy(attachment, error)) &&
           (!watched[LINKS].revents || check_links(attachment, error)) && packets_serve(&attachment->packets, error);
}

bool attachment_run(const struct attachment_spec *spec, struct error *error)
{
    /* Or the root of a rootless container's user namespace could take our descriptors once we have entered it. */
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0)
        return error_set_errno(error, NULL, "cannot hide the shim");
    struct attachment attachment = {.spec = spec};
    bool is_well = wire(&attachment, error) && open_when_told(&attachment, error);
    while (is_well && !attachment.is_over)
        is_well = take_turn(&attachment, error);
    is_well = is_well && packets_finish(&attachment.packets, error);

    segment_close(&attachment.segment);
    netlink_close(&attachment.packets.socket);
    netlink_close(&attachment.links);
    netlink_close(&attachment.link_changes);
    close(spec->proxy_channel);
    CLEANUP(parcel_free) struct parcel parcel = {.type = SANDBOX_DETACHED};
    parcel_add_number(&parcel, attachment.has_lost_interface);
    return is_well && parcel_send(SANDBOX_CHANNEL_FD, &parcel, error);
}
