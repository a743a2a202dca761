#include "gateway/proxy/front_link.h"

#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/sandbox_events.h"
#include "gateway/net/listener.h"
#include "gateway/proxy/dns.h"
#include "gateway/proxy/door.h"
#include "gateway/proxy/noticeboard.h"
#include "gateway/proxy/transparent.h"
#include "gateway/proxy/tunnel.h"

/* A connection from the host to a published port, waiting for its other half from the front. */
struct visitor {
    STAILQ_ENTRY(visitor) in_queue;
    int fd;
    uint16_t port;
};

struct front {
    struct proxy *proxy;
    struct arena *arena;
    int channel;
    struct event *readable;
    struct parcel parcel;
    STAILQ_HEAD(, visitor) visitors;
};

struct published {
    struct front *front;
    uint16_t port;
};

/* If this fails the task is over, as the next read will show. */
static void tell_front(const struct front *front, const struct parcel *parcel)
{
    UNUSED bool is_sent = parcel_send(front->channel, parcel, &(struct error){0});
}

static _Noreturn void give_up(const struct front *front, const struct error *error)
{
    passages_settle(front->proxy);
    journal_give_up(front->proxy->journal.keeper, error);
}

static bool take_sockets(struct front *front)
{
    struct sandbox_sockets sockets;
    if (!sandbox_sockets_unpack(&front->parcel, &sockets))
        return false;
    dns_serve_datagrams(front->proxy, sockets.dns);
    for (size_t i = 0; i < sockets.listener_count; i++)
        listener_start(&front->proxy->loop, sockets.listeners[i], transparent_accept, front->proxy);
    return true;
}

static bool take_door(struct front *front)
{
    struct sandbox_door door;
    struct error error;
    if (front->proxy->door || !sandbox_door_unpack(&front->parcel, &door))
        return false;
    if (!door_open(front->proxy, &door, &error))
        give_up(front, &error);
    return true;
}

static bool take_notices(struct front *front)
{
    return noticeboard_fill(front->proxy, &front->parcel);
}

static bool take_tracer_channel(struct front *front)
{
    front->proxy->journal.tracer.channel = parcel_take_fd(&front->parcel);
    return parcel_read_whole(&front->parcel);
}

static bool record_packet(struct front *front)
{
    static const char *const protocols[UINT8_MAX + 1] = {
        [IPPROTO_ICMP] = "icmp",   [IPPROTO_IGMP] = "igmp", [IPPROTO_TCP] = "tcp",         [IPPROTO_UDP] = "udp",
        [IPPROTO_ICMPV6] = "icmp", [IPPROTO_SCTP] = "sctp", [IPPROTO_UDPLITE] = "udplite", [IPPROTO_RAW] = "other",
    };
    struct sandbox_packet packet;
    if (!sandbox_packet_unpack(&front->parcel, &packet))
        return false;
    char number[sizeof "ip-255"];
    snprintf(number, sizeof number, "ip-%u", packet.protocol);
    struct host host = names_find(front->proxy->names, &packet.destination);
    struct attempt attempt = {.event = "connect",
                              .reason = REASON_NOT_ALLOWED,
                              .protocol = protocols[packet.protocol] ? protocols[packet.protocol] : number,
                              .host = host_view(&host),
                              .port = packet.port,
                              .count = packet.count,
                              .sender = &packet.sender};
    journal_attempt(&front->proxy->journal, &attempt);
    return true;
}

static bool record_exec(struct front *front)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct sandbox_exec exec;
    if (!sandbox_exec_unpack(&front->parcel, &arena, &exec))
        return false;
    struct journal *journal = &front->proxy->journal;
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
    tell_front(front, &(struct parcel){.type = SANDBOX_EXEC_RECORDED});
    return true;
}

static bool record_limit(struct front *front)
{
    enum limit_kind kind;
    struct limit limit;
    if (!sandbox_limit_unpack(&front->parcel, &kind, &limit))
        return false;
    struct buffer *record = journal_begin(&front->proxy->journal, "limit");
    emit_string(record, "limit", limit_traits[kind].name);
    limit_emit(record, kind, &limit);
    proxy_emit_hearsay(record, front->proxy->journal.is_hearsay);
    journal_end(&front->proxy->journal);
    return true;
}

/* One at a time, so that the channel never fills in both directions. */
static void ask_for_next_visitor(const struct front *front)
{
    CLEANUP(parcel_free) struct parcel parcel = {.type = SANDBOX_SOCKET_WANTED};
    parcel_add_number(&parcel, STAILQ_FIRST(&front->visitors)->port);
    tell_front(front, &parcel);
}

static void on_visitor(void *context, int fd, UNUSED const union endpoint *peer)
{
    struct published *published = context;
    struct visitor *visitor = memory_new(sizeof *visitor);
    *visitor = (struct visitor){.fd = fd, .port = published->port};
    STAILQ_INSERT_TAIL(&published->front->visitors, visitor, in_queue);
    if (visitor == STAILQ_FIRST(&published->front->visitors))
        ask_for_next_visitor(published->front);
}

static bool take_published(struct front *front)
{
    struct sandbox_published all;
    if (!sandbox_published_unpack(&front->parcel, &all))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        struct published *published = arena_alloc(front->arena, 1, sizeof *published);
        *published = (struct published){front, all.ports[i]};
        listener_start(&front->proxy->loop, all.listeners[i], on_visitor, published);
    }
    return true;
}

static bool admit_visitor(struct front *front)
{
    CLEANUP(memory_free) struct visitor *visitor = STAILQ_FIRST(&front->visitors);
    if (!visitor)
        return false;
    STAILQ_REMOVE_HEAD(&front->visitors, in_queue);
    if (!STAILQ_EMPTY(&front->visitors))
        ask_for_next_visitor(front);
    int inside = parcel_take_fd(&front->parcel);
    if (inside < 0) {
        close(visitor->fd);
        return true;
    }
    struct attempt attempt = {
        .event = "connect", .protocol = "tcp", .host = SPAN("localhost"), .port = visitor->port, .rule = "publish"};
    /* Both sockets are the front's, so the record is its word. */
    attempt.sender = &(struct sender){0};
    tunnel_join(front->proxy, inside, visitor->fd, journal_attempt(&front->proxy->journal, &attempt));
    return true;
}

static const struct {
    uint32_t type;
    bool (*handle)(struct front *front);
} handlers[] = {
    {SANDBOX_SOCKETS, take_sockets},     {SANDBOX_PACKET, record_packet}, {SANDBOX_SOCKET, admit_visitor},
    {SANDBOX_EXEC, record_exec},         {SANDBOX_LIMIT, record_limit},   {SANDBOX_SENDERS, take_tracer_channel},
    {SANDBOX_PUBLISHED, take_published}, {SANDBOX_DOOR, take_door},       {SANDBOX_GO, take_notices},
};

static bool handle(struct front *front)
{
    for (size_t i = 0; i < COUNT(handlers); i++)
        if (handlers[i].type == front->parcel.type)
            return handlers[i].handle(front);
    return false;
}

static void on_readable(int fd, UNUSED short what, void *context)
{
    struct front *front = context;
    enum parcel_status status = parcel_poll(fd, SANDBOX_EVENT_MAX_BYTES, &front->parcel);
    if (status == PARCEL_CLOSED) {
        event_del(front->readable);
        event_base_loopbreak(front->proxy->loop.events);
    } else if (status == PARCEL_READY) {
        struct error error;
        if (!handle(front)) {
            error_set(&error, "report this as a bug", "the task's front sent a message that is not valid");
            give_up(front, &error);
        }
        parcel_free(&front->parcel);
    }
}

void front_link_listen(struct proxy *proxy, const struct proxy_start *start, struct arena *arena)
{
    struct front *front = arena_alloc(arena, 1, sizeof *front);
    front->proxy = proxy;
    front->arena = arena;
    front->channel = start->front;
    front->readable =
        memory_require(event_new(proxy->loop.events, start->front, EV_READ | EV_PERSIST, on_readable, front));
    STAILQ_INIT(&front->visitors);
    event_add(front->readable, NULL);
}

void front_link_await_end(struct proxy *proxy)
{
    struct front front = {.proxy = proxy};
    for (; parcel_receive(proxy->journal.front, SANDBOX_EVENT_MAX_BYTES, &front.parcel) == PARCEL_READY;
         parcel_free(&front.parcel))
        if (front.parcel.type == SANDBOX_PACKET)
            record_packet(&front);
}
