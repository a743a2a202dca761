#include "gateway/keeper/fronts/sandbox.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/emit.h"
#include "base/file.h"
#include "base/landlock.h"
#include "base/memory.h"
#include "certs/trust.h"
#include "gateway/keeper/fronts/publish.h"
#include "gateway/keeper/guard/sentry.h"
#include "gateway/keeper/limits/allotment.h"
#include "gateway/keeper/limits/report.h"
#include "gateway/keeper/task.h"
#include "gateway/keeper/workspace/environment.h"
#include "gateway/keeper/workspace/workspace.h"

struct sandbox_front {
    struct front front;
    const int *streams;
    const struct handout *handout;
    struct workspace workspace;
    struct sandbox_published published;
    struct allotment allotment;
    struct sentry *sentry;
};

static struct sandbox_front *own(struct front *front)
{
    return CONTAINER_OF(front, struct sandbox_front, front);
}

static bool tell_shim(const struct front *front, const struct parcel *parcel)
{
    return parcel_send(front->peer.process.channel, parcel, &(struct error){0});
}

static bool hear_shim(struct peer *peer, struct parcel *parcel)
{
    struct front *front = CONTAINER_OF(peer, struct front, peer);
    if (parcel->type == SANDBOX_STOPPED) {
        task_note_stopped(front->task);
        return true;
    }
    front->outcome->has_sandbox_failed = parcel->type == SANDBOX_FAILED;
    if (parcel->type == SANDBOX_FAILED)
        parcel_error(parcel, &peer->failure);
    else if (parcel->type != SANDBOX_ENDED || !sandbox_ending_unpack(parcel, &front->outcome->ending))
        error_set(&peer->failure, NULL, "lychgate-shim said something that this lychgate does not understand");
    return false;
}

static bool prepare(struct front *front, struct error *error)
{
    struct sandbox_front *self = own(front);
    const struct task_order *order = front->order;
    if (!sandbox_check_localhost_ports(order->policy->localhost_port_count, error) ||
        !workspace_open(order, &self->workspace, error))
        return false;
    front->environment = environment_make(order);
    front->seed = home_seed(&self->workspace.home);
    return publish_listen(&order->policy->sandbox, &self->published, error);
}

static bool instruct_shim(struct sandbox_front *self, int link, int limits_channel)
{
    const struct task_order *order = self->front.order;
    const struct policy *policy = order->policy;
    const struct view *view = order->view;
    struct sandbox_spec spec = {.argv = order->argv,
                                .environment = self->front.environment,
                                .workdir = view->workdir,
                                .user = view->caller->user,
                                .home = view->home,
                                .lasting_home = self->workspace.home.files,
                                .seeds = self->workspace.seeds,
                                .seed_count = self->workspace.seed_count,
                                .mounts = view->mounts,
                                .mount_count = view->mount_count,
                                .covered = view->covered,
                                .read_only = view->read_only,
                                .addresses = policy->sandbox.addresses,
                                .disk_bytes = policy->sandbox.limits[LIMIT_DISK],
                                .localhost_ports = policy->localhost_ports,
                                .allows_nesting = policy->sandbox.allows_nesting,
                                .localhost_port_count = policy->localhost_port_count,
                                .streams = {self->streams[0], self->streams[1], self->streams[2]},
                                .proxy_channel = link,
                                .limits_channel = limits_channel};
    CLEANUP(parcel_free) struct parcel parcel = {0};
    sandbox_spec_pack(&spec, &parcel);
    return tell_shim(&self->front, &parcel);
}

/* The shim builds the sandbox while its limits are settled. One that has died is found out when it is watched. */
static bool start(struct front *front, const struct handout *handout, int link, struct error *error)
{
    struct sandbox_front *self = own(front);
    self->handout = handout;
    environment_put_all(&front->environment, &handout->variables, front->order->view->arena);
    workspace_fill(&self->workspace, front->order, handout->placeholders, &front->environment);
    if (!publish_hand_over(&self->published, link, error))
        return false;
    CLEANUP(fd_close) int limits_channel = -1;
    int shims_end;
    if (!parcel_open_channel(&limits_channel, &shims_end))
        return error_set_errno(error, NULL, "cannot make a channel for the limits");
    bool is_instructed = instruct_shim(self, link, shims_end);
    close(shims_end);
    bool has_terminal = isatty(self->streams[0]) || isatty(self->streams[1]) || isatty(self->streams[2]);
    if (is_instructed)
        allotment_make(&self->allotment, &front->order->policy->sandbox, has_terminal, limits_channel);
    front->outcome->limits = self->allotment.set;
    return true;
}

static void describe(const struct front *front, struct buffer *record)
{
    static const char *const access_names[] = {
        [SANDBOX_READ_ONLY] = "ro", [SANDBOX_READ_WRITE] = "rw", [SANDBOX_SCRATCH] = "scratch"};
    const struct view *view = front->order->view;
    const struct policy_sandbox *sandbox = &front->order->policy->sandbox;
    emit_string(record, "cwd", view->workdir);
    emit_list(record, "mounts");
    for (size_t i = 0; i < view->mount_count; i++) {
        emit_object(record, NULL);
        emit_string(record, "source", view->mounts[i].source);
        emit_string(record, "target", view->mounts[i].target);
        emit_string(record, "mode", access_names[view->mounts[i].access]);
        emit_object_end(record);
    }
    emit_list_end(record);
    emit_string(record, "home", sandbox->home);
    bool has_wall = sandbox_landlock_rights(sandbox->allows_nesting) & LANDLOCK_RIGHT_UNIX_SOCKET;
    emit_string(record, "host_sockets", has_wall ? "landlock" : "covered-at-start");
    limits_report_emit(&front->outcome->limits, record);
}

static bool release_workload(struct front *front, struct span ca_pem, struct error *error)
{
    struct sandbox_front *self = own(front);
    const struct task_order *order = front->order;
    struct trust_input trust = {ca_pem, order->policy->has_relay_rules, self->handout->extra_roots};
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(parcel_free) struct parcel parcel = {0};
    struct sandbox_files files;
    if (!trust_files(&trust, &arena, &files, error))
        return false;
    workspace_add_files(&self->workspace, order->guard, &files, &arena);
    sandbox_files_pack(&files, &parcel);
    self->sentry =
        sentry_start(front->events, order->guard, &front->outcome->findings, &task_steering(front->task)->outbox);
    /* If the shim has gone, its last parcel says why. */
    if (!tell_shim(front, &parcel))
        task_wind_down(front->task);
    allotment_sweep(&self->allotment);
    return true;
}

static bool pass_signal(struct front *front, int number)
{
    CLEANUP(parcel_free) struct parcel parcel = {.type = SANDBOX_SIGNAL};
    parcel_add_number(&parcel, number);
    return tell_shim(front, &parcel);
}

static bool admit_guest(struct front *front, int connection)
{
    struct parcel parcel = {.type = SANDBOX_GUEST};
    parcel_add_fd(&parcel, connection);
    return tell_shim(front, &parcel);
}

/* The shim kills the workload when its channel closes. */
static void wind_down(struct front *front)
{
    shutdown(front->peer.process.channel, SHUT_WR);
}

static void end(struct front *front)
{
    struct sandbox_front *self = own(front);
    publish_close(&self->published);
    allotment_free(&self->allotment);
    workspace_close(&self->workspace);
    struct error error;
    if (!sentry_finish(&self->sentry, &error))
        outcome_fail(front->outcome, &error);
    free(self);
}

static const struct front_kind sandbox_kind = {.name = "run",
                                               .prepare = prepare,
                                               .start = start,
                                               .describe = describe,
                                               .open = release_workload,
                                               .signal = pass_signal,
                                               .admit = admit_guest,
                                               .wind_down = wind_down,
                                               .end = end};

struct front *sandbox_front_new(struct child *shim, const int *streams)
{
    struct sandbox_front *self = memory_new(sizeof *self);
    self->front.kind = &sandbox_kind;
    self->front.peer = (struct peer){"shim", child_take(shim), SANDBOX_ANSWER_MAX_BYTES, .hear = hear_shim};
    self->streams = streams;
    return &self->front;
}
