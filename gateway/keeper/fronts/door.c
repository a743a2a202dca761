#include "gateway/keeper/fronts/door.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/emit.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/sandbox_events.h"
#include "gateway/keeper/task.h"
#include "gateway/keeper/workspace/environment.h"
#include "gateway/net/listener.h"

struct door_front {
    struct front front;
    struct door_place place;
    struct door_listener listener;
    const struct handout *handout;
    int socket, link;
    struct event *readable;
    struct parcel incoming;
    struct buffer token, address;
};

static struct door_front *own(struct front *front)
{
    return CONTAINER_OF(front, struct door_front, front);
}

static void record_hit(struct door_front *self, enum limit_kind kind)
{
    struct outcome *outcome = self->front.outcome;
    CLEANUP(parcel_free) struct parcel parcel = {0};
    limit_hits_add(&outcome->ending.hits, kind);
    sandbox_limit_pack(kind, &outcome->limits.of[kind], &parcel);
    UNUSED bool is_told = parcel_send(self->link, &parcel, &(struct error){0});
}

void door_front_time_out(struct front *front, uint64_t after_ms)
{
    if (task_is_ending(front->task))
        return;
    front->outcome->limits.of[LIMIT_TIMEOUT] = (struct limit){.max = after_ms, .enforcer = ENFORCER_TIMER};
    record_hit(own(front), LIMIT_TIMEOUT);
    task_wind_down(front->task);
}

/* All that the proxy ever says here is that the log is full. If it has gone instead, the gate tells why. */
static void on_readable(int link, UNUSED short what, void *context)
{
    struct door_front *self = context;
    enum parcel_status status = parcel_poll(link, SANDBOX_EVENT_MAX_BYTES, &self->incoming);
    if (status == PARCEL_PENDING)
        return;
    if (status == PARCEL_READY && self->incoming.type == SANDBOX_LOG_FULL)
        record_hit(self, LIMIT_AUDIT);
    task_wind_down(self->front.task);
}

static bool start(struct front *front, const struct handout *handout, int link, struct error *error)
{
    struct door_front *self = own(front);
    const struct door_place *place = &self->place;
    self->handout = handout;
    front->outcome->limits.of[LIMIT_AUDIT] =
        (struct limit){.max = front->order->policy->sandbox.limits[LIMIT_AUDIT], .enforcer = ENFORCER_PROXY};
    struct sandbox_door door = {self->socket, buffer_view(&self->token), place->host,
                                place->port,  place->certificates,       place->key};
    CLEANUP(parcel_free) struct parcel parcel = {0};
    sandbox_door_pack(&door, &parcel);
    if (!parcel_send(link, &parcel, error))
        return false;
    fd_close(&self->socket);
    self->link = fcntl(link, F_DUPFD_CLOEXEC, 0);
    self->readable = memory_require(event_new(front->events, self->link, EV_READ | EV_PERSIST, on_readable, self));
    return (self->link >= 0 && event_add(self->readable, NULL) == 0) ||
           error_set_errno(error, NULL, "cannot watch the task");
}

static void describe(const struct front *front, struct buffer *record)
{
    emit_span(record, "listen", buffer_view(&own((struct front *)front)->address));
}

static struct string_list list_variables(const struct door_front *self, struct arena *arena)
{
    const char *scheme = self->place.certificates.len ? "https" : "http";
    struct span token = buffer_view(&self->token), address = buffer_view(&self->address);
    const char *proxy = arena_printf(arena, "%s://lychgate:%.*s@%.*s", scheme, SPAN_ARG(token), SPAN_ARG(address)).ptr;
    /* A client's loopback is its own, as in a sandbox, unless the policy is about ports there. */
    const char *direct = self->front.order->policy->localhost_port_count ? "" : "localhost,127.0.0.1,::1";
    const char *const rows[][2] = {
        {"HTTPS_PROXY", proxy},
        {"HTTP_PROXY", proxy},
        {"NO_PROXY", direct},
        /* curl and wget read these, and most others prefer them. */
        {"https_proxy", proxy},
        {"http_proxy", proxy},
        {"no_proxy", direct},
        {"NODE_USE_ENV_PROXY", "1"},
        {"LYCHGATE_URL",
         arena_printf(arena, "%s://%.*s" SANDBOX_DOOR_PATH "%.*s", scheme, SPAN_ARG(address), SPAN_ARG(token)).ptr},
    };
    struct string_list variables = {0};
    for (size_t i = 0; i < COUNT(rows); i++)
        string_list_add(&variables, arena_printf(arena, "%s=%s", rows[i][0], rows[i][1]).ptr, arena);
    environment_put_all(&variables, &self->handout->variables, arena);
    return variables;
}

/* Clients verify a listener with TLS by the same roots, so it counts as a real server. */
static bool make_offer(struct front *front, struct span ca_pem, struct error *error)
{
    struct door_front *self = own(front);
    CLEANUP(arena_free) struct arena arena = {0};
    struct span own_chain = self->place.certificates;
    struct door_offer offer = {
        buffer_view(&self->address),
        list_variables(self, &arena),
        {ca_pem, front->order->policy->has_relay_rules || own_chain.len,
         arena_printf(&arena, "%.*s%.*s", SPAN_ARG(own_chain), SPAN_ARG(self->handout->extra_roots))},
    };
    return self->listener.ready(self->listener.context, &offer, error);
}

/* A fork of the keeper may hold a copy of the link, so closing it would not do. */
static void wind_down(struct front *front)
{
    struct door_front *self = own(front);
    loop_event_free(&self->readable);
    if (self->link >= 0)
        shutdown(self->link, SHUT_WR);
    peer_finish(&front->peer);
}

static void end(struct front *front)
{
    struct door_front *self = own(front);
    loop_event_free(&self->readable);
    fd_close(&self->socket);
    fd_close(&self->link);
    parcel_free(&self->incoming);
    buffer_wipe(&self->token);
    buffer_free(&self->address);
    free(self);
}

static const struct front_kind door_kind = {
    .name = "proxy", .start = start, .describe = describe, .open = make_offer, .wind_down = wind_down, .end = end};

bool door_front_new(const struct door_place *place, const struct door_listener *listener, struct front **out,
                    struct error *error)
{
    uint16_t port = place->port;
    int socket;
    if (!listener_bind(&place->address, &port, &socket, error))
        return false;
    struct door_front *self = memory_new(sizeof *self);
    *self = (struct door_front){.front = {&door_kind, .peer = {"door", .process.channel = -1}},
                                .place = *place,
                                .listener = *listener,
                                .socket = socket,
                                .link = -1};
    self->place.port = port;
    host_append_authority(&self->address, &place->host, port);
    char noise[SANDBOX_DOOR_TOKEN_BYTES / 2];
    random_fill(noise, sizeof noise);
    hex_encode(&self->token, (struct span){noise, sizeof noise});
    *out = &self->front;
    return true;
}
