#include "gateway/keeper/fronts/attachment.h"

#include <errno.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/attachment_link.h"
#include "base/emit.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/sandbox_events.h"
#include "gateway/keeper/fronts/netns.h"
#include "gateway/keeper/paths/env_file.h"
#include "gateway/keeper/task.h"

#define OWN_NETNS "/proc/self/ns/net"
/* Where the variables of lychgate.internal say that a guest keeps the CA. */
#define GUEST_CA_PATH "/etc/lychgate/ca.pem"

/* The kernel tells nobody when a path stops leading to a namespace. */
enum { LOOK_US = 250 * 1000 };

struct attachment_front {
    struct front front;
    struct attachment_target target;
    const struct handout *handout;
    struct attachment_listener listener;
    struct trust_input trust;
    int namespace;   /* the container's; or the one that the interface is in */
    const char *pin; /* for an interface: the path that keeps its namespace when no gateway does */
    struct event *look;
    struct arena arena;
};

static struct attachment_front *own(struct front *front)
{
    return CONTAINER_OF(front, struct attachment_front, front);
}

static bool find_container(struct attachment_front *self, struct error *error)
{
    self->namespace = netns_open(self->target.netns, error);
    return self->namespace >= 0 &&
           (!netns_is_at(self->namespace, OWN_NETNS) ||
            error_set(error, "name a container that was started with no network, and run lychgate outside it",
                      "%s is the network that lychgate itself uses", self->target.netns));
}

/* It is either still here, or where an earlier gateway left it. A gateway at work holds a lock on its namespace. */
static bool find_interface(struct attachment_front *self, struct error *error)
{
    const char *name = self->target.interface;
    if (geteuid() != 0)
        return error_set(error, "run this as root", "only root can take the interface %s", name);
    self->pin = arena_printf(&self->arena, NETNS_FOLDER "/lychgate-%s", name).ptr;
    self->namespace = if_nametoindex(name) ? -1 : netns_open(self->pin, error);
    if (self->namespace >= 0)
        return flock(self->namespace, LOCK_EX | LOCK_NB) == 0 ||
               error_set(error, "end that one first; `lychgate ps` lists the tasks", "%s has a gateway already", name);
    self->namespace = netns_open(OWN_NETNS, error);
    return self->namespace >= 0;
}

static bool check_subnet(const struct attachment_target *target, const struct address_range *names, struct error *error)
{
    struct address_range subnet = attachment_subnet(&target->address, target->prefix_bits);
    return !(address_range_contains(&subnet, &names->first) || address_range_contains(names, &subnet.first)) ||
           error_set(error, "choose another subnet, or change `sandbox.addresses`",
                     "--address overlaps the range from which names get their addresses");
}

static bool prepare(struct front *front, struct error *error)
{
    struct attachment_front *self = own(front);
    const struct policy *policy = front->order->policy;
    if (self->target.interface)
        return check_subnet(&self->target, &policy->sandbox.addresses, error) && find_interface(self, error);
    return sandbox_check_localhost_ports(policy->localhost_port_count, error) && find_container(self, error);
}

/* A shim that has gone is found out when it is watched, and its last parcel says why. */
static void tell_shim(const struct front *front, const struct parcel *parcel)
{
    UNUSED bool is_told = parcel_send(front->peer.process.channel, parcel, &(struct error){0});
}

static bool start(struct front *front, const struct handout *handout, int link, UNUSED struct error *error)
{
    struct attachment_front *self = own(front);
    const struct attachment_target *target = &self->target;
    const struct policy *policy = front->order->policy;
    self->handout = handout;
    front->outcome->limits.of[LIMIT_AUDIT] =
        (struct limit){.max = policy->sandbox.limits[LIMIT_AUDIT], .enforcer = ENFORCER_PROXY};
    struct attachment_spec spec = {.namespace = self->namespace,
                                   .interface = target->interface,
                                   .address = target->address,
                                   .prefix_bits = target->prefix_bits,
                                   .addresses = policy->sandbox.addresses,
                                   .localhost_ports = policy->localhost_ports,
                                   /* A guest's loopback is not ours to listen on. */
                                   .localhost_port_count = target->interface ? 0 : policy->localhost_port_count,
                                   .log_max_bytes = policy->sandbox.limits[LIMIT_AUDIT],
                                   .proxy_channel = link};
    CLEANUP(parcel_free) struct parcel parcel = {0};
    attachment_spec_pack(&spec, &parcel);
    tell_shim(front, &parcel);
    return true;
}

static void describe(const struct front *front, struct buffer *record)
{
    const struct attachment_target *target = &own((struct front *)front)->target;
    if (target->interface)
        emit_string(record, "interface", target->interface);
    else
        emit_string(record, "netns", target->netns);
}

static bool post_notices(struct front *front, struct span ca_pem, struct error *error)
{
    struct attachment_front *self = own(front);
    self->trust = (struct trust_input){arena_copy(&self->arena, ca_pem), front->order->policy->has_relay_rules,
                                       self->handout->extra_roots};
    CLEANUP(buffer_free) struct buffer bundle = {0}, variables = {0};
    if (!trust_append_bundle(&self->trust, &bundle, error))
        return false;
    env_file_append(&variables, &self->handout->variables, GUEST_CA_PATH);
    const struct sandbox_file files[] = {{"/ca.pem", buffer_view(&bundle)}, {"/env", buffer_view(&variables)}};
    CLEANUP(parcel_free) struct parcel parcel = {0};
    sandbox_files_pack(&(struct sandbox_files){files, COUNT(files)}, &parcel);
    tell_shim(front, &parcel);
    return true;
}

static void on_look(UNUSED int fd, UNUSED short what, void *context)
{
    struct attachment_front *self = context;
    if (!netns_is_at(self->namespace, self->target.netns))
        task_wind_down(self->front.task);
}

static bool watch_container(struct attachment_front *self, struct error *error)
{
    self->look = memory_require(event_new(self->front.events, -1, EV_PERSIST, on_look, self));
    return event_add(self->look, &(struct timeval){.tv_usec = LOOK_US}) == 0 ||
           error_set_errno(error, NULL, "cannot watch the container");
}

/* When a namespace goes, the kernel destroys the virtual interfaces in it, and gives the others back to the host. */
static void keep_interface(struct attachment_front *self, int namespace)
{
    struct error error;
    fd_close(&self->namespace);
    self->namespace = namespace;
    flock(namespace, LOCK_EX | LOCK_NB);
    if (netns_pin(namespace, self->pin, &error))
        return;
    error_wrap(&error, "%s will be destroyed, or given back to the host, when this task ends", self->target.interface);
    error_report(&error);
}

static void begin(struct attachment_front *self, struct parcel *works)
{
    struct error error;
    if (self->target.interface)
        keep_interface(self, parcel_take_fd(works));
    if (task_is_ending(self->front.task))
        return;
    if ((self->target.interface || watch_container(self, &error)) &&
        self->listener.ready(self->listener.context, &self->handout->variables, &self->trust, &error))
        return;
    outcome_fail(self->front.outcome, &error);
    task_wind_down(self->front.task);
}

static bool hear_shim(struct peer *peer, struct parcel *parcel)
{
    struct attachment_front *self = own(CONTAINER_OF(peer, struct front, peer));
    switch (parcel->type) {
    case SANDBOX_WORKS:
        begin(self, parcel);
        return true;
    case SANDBOX_LOG_FULL:
        limit_hits_add(&self->front.outcome->ending.hits, LIMIT_AUDIT);
        task_wind_down(self->front.task);
        return true;
    case SANDBOX_DETACHED:
        if (parcel_number(parcel) && netns_is_at(self->namespace, self->pin))
            netns_unpin(self->pin);
        return false;
    default:
        self->front.outcome->has_sandbox_failed = true;
        parcel_error(parcel, &peer->failure);
        return false;
    }
}

static void wind_down(struct front *front)
{
    shutdown(front->peer.process.channel, SHUT_WR);
}

static void end(struct front *front)
{
    struct attachment_front *self = own(front);
    if (self->look)
        event_free(self->look);
    fd_close(&self->namespace);
    arena_free(&self->arena);
    free(self);
}

static const struct front_kind attachment_kind = {.name = "attach",
                                                  .prepare = prepare,
                                                  .start = start,
                                                  .describe = describe,
                                                  .open = post_notices,
                                                  .wind_down = wind_down,
                                                  .end = end};

bool attachment_front_new(const struct attachment_target *target, const struct attachment_listener *listener,
                          struct front **out, struct error *error)
{
    struct child shim;
    if (!child_start_shim(&shim, error))
        return false;
    struct attachment_front *self = memory_new(sizeof *self);
    *self = (struct attachment_front){
        .front.kind = &attachment_kind, .target = *target, .listener = *listener, .namespace = -1};
    self->front.peer = (struct peer){"shim", shim, SANDBOX_ANSWER_MAX_BYTES, .hear = hear_shim};
    *out = &self->front;
    return true;
}
