#include "gateway/proxy/sandbox_events.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/sandbox_events.h"
#include "gateway/net/listener.h"
#include "gateway/proxy/dns.h"
#include "gateway/proxy/door.h"
#include "gateway/proxy/noticeboard.h"
#include "gateway/proxy/transparent.h"
#include "gateway/proxy/tunnel.h"

/* A connection from the host to a published port, waiting for its other half from the shim. */
struct visitor {
    STAILQ_ENTRY(visitor) in_queue;
    int fd;
    uint16_t port;
};

struct shim {
    struct proxy *proxy;
    struct arena *arena;
    int channel;
    struct event *readable;
    struct parcel parcel;
    STAILQ_HEAD(, visitor) visitors;
};

struct published {
    struct shim *shim;
    uint16_t port;
};

/* If this fails the task is over, as the next read will show. */
static void tell_shim(const struct shim *shim, const struct parcel *parcel)
{
    UNUSED bool is_sent = parcel_send(shim->channel, parcel, &(struct error){0});
}

static _Noreturn void give_up(const struct shim *shim, const struct error *error)
{
    passages_settle(shim->proxy);
    journal_give_up(shim->proxy->journal.keeper, error);
}

static bool take_sockets(struct shim *shim)
{
    struct sandbox_sockets sockets;
    if (!sandbox_sockets_unpack(&shim->parcel, &sockets))
        return false;
    dns_serve_datagrams(shim->proxy, sockets.dns);
    for (size_t i = 0; i < sockets.listener_count; i++)
        listener_start(&shim->proxy->loop, sockets.listeners[i], transparent_accept, shim->proxy);
    return true;
}

static bool take_door(struct shim *shim)
{
    struct sandbox_door door;
    struct error error;
    if (shim->proxy->door || !sandbox_door_unpack(&shim->parcel, &door))
        return false;
    if (!door_open(shim->proxy, &door, &error))
        give_up(shim, &error);
    return true;
}

static bool take_notices(struct shim *shim)
{
    return noticeboard_fill(shim->proxy, &shim->parcel);
}

static bool take_tracer_channel(struct shim *shim)
{
    shim->proxy->journal.tracer.channel = parcel_take_fd(&shim->parcel);
    return parcel_read_whole(&shim->parcel);
}

static bool record_packet(struct shim *shim)
{
    static const char *const protocols[UINT8_MAX + 1] = {
        [IPPROTO_ICMP] = "icmp",   [IPPROTO_IGMP] = "igmp", [IPPROTO_TCP] = "tcp",         [IPPROTO_UDP] = "udp",
        [IPPROTO_ICMPV6] = "icmp", [IPPROTO_SCTP] = "sctp", [IPPROTO_UDPLITE] = "udplite", [IPPROTO_RAW] = "other",
    };
    struct sandbox_packet packet;
    if (!sandbox_packet_unpack(&shim->parcel, &packet))
        return false;
    char number[sizeof "ip-255"];
    snprintf(number, sizeof number, "ip-%u", packet.protocol);
    struct host host = names_find(shim->proxy->names, &packet.destination);
    struct attempt attempt = {.event = "connect",
                              .reason = REASON_NOT_ALLOWED,
                              .protocol = protocols[packet.protocol] ? protocols[packet.protocol] : number,
                              .host = host_view(&host),
                              .port = packet.port,
                              .count = packet.count,
                              .sender = &packet.sender};
    journal_attempt(&shim->proxy->journal, &attempt);
    return true;
}

static bool record_exec(struct shim *shim)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct sandbox_exec exec;
    if (!sandbox_exec_unpack(&shim->parcel, &arena, &exec))
        return false;
    struct journal *journal = &shim->proxy->journal;
    struct buffer *record = journal_begin(journal, "exec");
    emit_number(record, "pid", exec.pid);
    emit_number(record, "ppid", exec.ppid);
    emit_string(record, "path", exec.path);
    emit_strings(record, "argv", exec.argv.items, exec.argv.count);
    emit_string(record, "cwd", exec.cwd);
    if (exec.is_partial)
        emit_bool(record, "partial", true);
    proxy_emit_hearsay(record, journal->is_hearsay);
    journal_end(journal);
    journal_flush(journal);
    tell_shim(shim, &(struct parcel){.type = SANDBOX_EXEC_RECORDED});
    return true;
}

static bool record_limit(struct shim *shim)
{
    enum limit_kind kind;
    struct limit limit;
    if (!sandbox_limit_unpack(&shim->parcel, &kind, &limit))
        return false;
    struct buffer *record = journal_begin(&shim->proxy->journal, "limit");
    emit_string(record, "limit", limit_traits[kind].name);
    limit_emit(record, kind, &limit);
    proxy_emit_hearsay(record, shim->proxy->journal.is_hearsay);
    journal_end(&shim->proxy->journal);
    return true;
}

/* One at a time, so that the channel never fills in both directions. */
static void ask_for_next_visitor(const struct shim *shim)
{
    CLEANUP(parcel_free) struct parcel parcel = {.type = SANDBOX_SOCKET_WANTED};
    parcel_add_number(&parcel, STAILQ_FIRST(&shim->visitors)->port);
    tell_shim(shim, &parcel);
}

static void on_visitor(void *context, int fd, UNUSED const union endpoint *peer)
{
    struct published *published = context;
    struct visitor *visitor = memory_new(sizeof *visitor);
    *visitor = (struct visitor){.fd = fd, .port = published->port};
    STAILQ_INSERT_TAIL(&published->shim->visitors, visitor, in_queue);
    if (visitor == STAILQ_FIRST(&published->shim->visitors))
        ask_for_next_visitor(published->shim);
}

static bool take_published(struct shim *shim)
{
    struct sandbox_published all;
    if (!sandbox_published_unpack(&shim->parcel, &all))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        struct published *published = arena_alloc(shim->arena, 1, sizeof *published);
        *published = (struct published){shim, all.ports[i]};
        listener_start(&shim->proxy->loop, all.listeners[i], on_visitor, published);
    }
    return true;
}

static bool admit_visitor(struct shim *shim)
{
    CLEANUP(memory_free) struct visitor *visitor = STAILQ_FIRST(&shim->visitors);
    if (!visitor)
        return false;
    STAILQ_REMOVE_HEAD(&shim->visitors, in_queue);
    if (!STAILQ_EMPTY(&shim->visitors))
        ask_for_next_visitor(shim);
    int inside = parcel_take_fd(&shim->parcel);
    if (inside < 0) {
        close(visitor->fd);
        return true;
    }
    struct attempt attempt = {
        .event = "connect", .protocol = "tcp", .host = SPAN("localhost"), .port = visitor->port, .rule = "publish"};
    /* Both sockets are the shim's, so the record is its word. */
    attempt.sender = &(struct sender){0};
    tunnel_join(shim->proxy, inside, visitor->fd, journal_attempt(&shim->proxy->journal, &attempt));
    return true;
}

static const struct {
    uint32_t type;
    bool (*handle)(struct shim *shim);
} handlers[] = {
    {SANDBOX_SOCKETS, take_sockets},     {SANDBOX_PACKET, record_packet}, {SANDBOX_SOCKET, admit_visitor},
    {SANDBOX_EXEC, record_exec},         {SANDBOX_LIMIT, record_limit},   {SANDBOX_SENDERS, take_tracer_channel},
    {SANDBOX_PUBLISHED, take_published}, {SANDBOX_DOOR, take_door},       {SANDBOX_GO, take_notices},
};

static bool handle(struct shim *shim)
{
    for (size_t i = 0; i < COUNT(handlers); i++)
        if (handlers[i].type == shim->parcel.type)
            return handlers[i].handle(shim);
    return false;
}

static void on_readable(int fd, UNUSED short what, void *context)
{
    struct shim *shim = context;
    enum parcel_status status = parcel_poll(fd, SANDBOX_EVENT_MAX_BYTES, &shim->parcel);
    if (status == PARCEL_CLOSED) {
        event_del(shim->readable);
        event_base_loopbreak(shim->proxy->loop.events);
    } else if (status == PARCEL_READY) {
        struct error error;
        if (!handle(shim)) {
            error_set(&error, "report this as a bug", "the shim sent a message that is not valid");
            give_up(shim, &error);
        }
        parcel_free(&shim->parcel);
    }
}

void sandbox_events_listen(struct proxy *proxy, const struct proxy_start *start, struct arena *arena)
{
    struct shim *shim = arena_alloc(arena, 1, sizeof *shim);
    shim->proxy = proxy;
    shim->arena = arena;
    shim->channel = start->shim;
    shim->readable =
        memory_require(event_new(proxy->loop.events, start->shim, EV_READ | EV_PERSIST, on_readable, shim));
    STAILQ_INIT(&shim->visitors);
    event_add(shim->readable, NULL);
}

void sandbox_events_await_end(struct proxy *proxy)
{
    struct shim shim = {.proxy = proxy};
    for (; parcel_receive(proxy->journal.shim, SANDBOX_EVENT_MAX_BYTES, &shim.parcel) == PARCEL_READY;
         parcel_free(&shim.parcel))
        if (shim.parcel.type == SANDBOX_PACKET)
            record_packet(&shim);
}
