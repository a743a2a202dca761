#include "gateway/keeper/control/acceptor.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/wary.h"
#include "gateway/keeper/control/unix_socket.h"
#include "gateway/net/connection.h"
#include "gateway/net/listener.h"
#include "gateway/net/tls_context.h"

enum {
    MAX_STRANGERS = 256,       /* in all */
    MAX_KNOWN_PER_PEER = 1024, /* a user, or an address */
    IDLE_LIMIT_S = 120,
    IPV6_NETWORK_BYTES = 8,
    FAREWELL_US = 1000 * 1000,
};

struct peer_name {
    bool is_local;
    uid_t uid;
    struct address address;
};

/* The visitors of one peer that have one standing, the oldest first. */
struct crowd {
    struct peer_name name;
    bool is_known;
    size_t count;
    TAILQ_HEAD(, visitor) visitors;
    LIST_ENTRY(crowd) in_acceptor;
};

struct entrance {
    struct acceptor *acceptor;
    struct listener *listener;
    int fd;
    bool is_local;
    struct entrance *next;
};

struct acceptor {
    struct loop *loop;
    struct acceptor_host host;
    SSL_CTX *tls;
    struct entrance *entrances;
    LIST_HEAD(, crowd) crowds;
    LIST_HEAD(, visitor) visitors;
    size_t stranger_count;
};

void visitor_exempt(struct visitor *visitor)
{
    struct crowd *crowd = visitor->crowd;
    if (!crowd)
        return;
    visitor->crowd = NULL;
    visitor->acceptor->stranger_count -= !crowd->is_known;
    TAILQ_REMOVE(&crowd->visitors, visitor, in_crowd);
    if (--crowd->count)
        return;
    LIST_REMOVE(crowd, in_acceptor);
    free(crowd);
}

static bool join_crowd(struct visitor *visitor, struct peer_name name, bool is_known)
{
    struct acceptor *acceptor = visitor->acceptor;
    struct crowd *crowd;
    LIST_FOREACH (crowd, &acceptor->crowds, in_acceptor)
        if (crowd->is_known == is_known && crowd->name.is_local == name.is_local && crowd->name.uid == name.uid &&
            address_equal(&crowd->name.address, &name.address))
            break;
    if (!crowd) {
        crowd = memory_new(sizeof *crowd);
        *crowd = (struct crowd){name, .is_known = is_known};
        TAILQ_INIT(&crowd->visitors);
        LIST_INSERT_HEAD(&acceptor->crowds, crowd, in_acceptor);
    }
    if (crowd->count == MAX_KNOWN_PER_PEER)
        return false;
    visitor_exempt(visitor);
    visitor->crowd = crowd;
    crowd->count++;
    acceptor->stranger_count += !is_known;
    TAILQ_INSERT_TAIL(&crowd->visitors, visitor, in_crowd);
    return true;
}

bool visitor_admit(struct visitor *visitor)
{
    return visitor->crowd && (visitor->crowd->is_known || join_crowd(visitor, visitor->crowd->name, true));
}

/* From the peer that has the most, so that a flood pushes out only its own. */
static void throw_out_stranger(struct acceptor *acceptor)
{
    struct crowd *crowd, *largest = NULL;
    LIST_FOREACH (crowd, &acceptor->crowds, in_acceptor)
        if (!crowd->is_known && (!largest || crowd->count >= largest->count))
            largest = crowd;
    if (!largest)
        return;
    struct visitor *oldest = TAILQ_FIRST(&largest->visitors);
    shutdown(oldest->fd, SHUT_RDWR);
    visitor_exempt(oldest);
}

void visitor_dismiss(struct visitor **visitor)
{
    if (!*visitor)
        return;
    visitor_exempt(*visitor);
    LIST_REMOVE(*visitor, in_acceptor);
    loop_event_free(&(*visitor)->first_byte);
    wary_close(&(*visitor)->fd);
    memory_free(visitor);
}

static void on_request(void *owner, struct leg *leg)
{
    struct visitor *visitor = owner;
    visitor->acceptor->host.request(visitor->acceptor->host.context, visitor, leg);
}

static void on_closed(UNUSED void *owner, UNUSED const struct error *error)
{
}

/* Only now, since a peer that does not read can keep a closed stream alive. */
static void on_gone(void *context)
{
    struct visitor *visitor = context;
    visitor->fd = -1;
    visitor_dismiss(&visitor);
}

static void speak_http(struct visitor *visitor)
{
    static const struct connection_listener listener = {.request = on_request, .closed = on_closed};
    struct stream *stream = stream_new(visitor->acceptor->loop, visitor->fd, NULL, NULL);
    stream_tell_when_gone(stream, on_gone, visitor);
    http1_connection_new(stream, &listener, visitor);
    stream_set_idle_limit(stream, IDLE_LIMIT_S * 1000);
    if (visitor->is_local)
        stream_refuse_fds(stream);
    else
        stream_start_tls(stream, tls_server_new(visitor->acceptor->tls, NULL, NULL));
}

static void on_first_byte(int fd, UNUSED short what, void *context)
{
    struct visitor *visitor = context;
    char first;
    loop_event_free(&visitor->first_byte);
    if (!visitor->crowd || recv(fd, &first, 1, MSG_PEEK) != 1)
        visitor_dismiss(&visitor);
    else if (first || !visitor->is_local)
        speak_http(visitor);
    else
        visitor->acceptor->host.parcel(visitor->acceptor->host.context, visitor);
}

/* Whoever has one IPv6 address has its whole network. */
static struct peer_name name_peer(int fd, bool is_local, const union endpoint *endpoint)
{
    struct ucred peer = {0};
    uid_t uid = is_local && unix_socket_read_peer(fd, &peer) ? peer.uid : 0;
    struct address address = is_local ? (struct address){0} : endpoint_address(endpoint);
    if (!address_is_ipv4(&address))
        memset(address.bytes + IPV6_NETWORK_BYTES, 0, sizeof address.bytes - IPV6_NETWORK_BYTES);
    return (struct peer_name){is_local, uid, address};
}

static void on_accepted(void *context, int fd, const union endpoint *endpoint)
{
    const struct entrance *entrance = context;
    struct acceptor *acceptor = entrance->acceptor;
    struct visitor *visitor = memory_new(sizeof *visitor);
    *visitor = (struct visitor){fd, entrance->is_local, .acceptor = acceptor};
    LIST_INSERT_HEAD(&acceptor->visitors, visitor, in_acceptor);
    visitor->first_byte = memory_require(event_new(acceptor->loop->events, fd, EV_READ, on_first_byte, visitor));
    enum standing standing =
        entrance->is_local ? acceptor->host.greet(acceptor->host.context, entrance->fd, fd) : STANDING_STRANGER;
    if (!standing || !join_crowd(visitor, name_peer(fd, entrance->is_local, endpoint), standing == STANDING_KNOWN) ||
        event_add(visitor->first_byte, &(struct timeval){.tv_sec = IDLE_LIMIT_S}) < 0)
        visitor_dismiss(&visitor);
    else if (acceptor->stranger_count > MAX_STRANGERS)
        throw_out_stranger(acceptor);
}

struct acceptor *acceptor_new(struct loop *loop, const struct acceptor_host *host)
{
    struct acceptor *acceptor = memory_new(sizeof *acceptor);
    acceptor->loop = loop;
    acceptor->host = *host;
    return acceptor;
}

void acceptor_listen(struct acceptor *acceptor, int fd, bool is_local)
{
    struct entrance *entrance = memory_new(sizeof *entrance);
    *entrance = (struct entrance){acceptor, .fd = fd, .is_local = is_local, .next = acceptor->entrances};
    entrance->listener = listener_start(acceptor->loop, fd, on_accepted, entrance);
    acceptor->entrances = entrance;
}

void acceptor_set_tls(struct acceptor *acceptor, SSL_CTX *context)
{
    if (context)
        SSL_CTX_up_ref(context);
    SSL_CTX_free(acceptor->tls);
    acceptor->tls = context;
}

static void hang_up(struct acceptor *acceptor, int how)
{
    const struct visitor *visitor;
    LIST_FOREACH (visitor, &acceptor->visitors, in_acceptor)
        shutdown(visitor->fd, how);
    for (uint64_t end_us = clock_steady_us() + FAREWELL_US;
         !LIST_EMPTY(&acceptor->visitors) && clock_steady_us() < end_us;) {
        event_base_loop(acceptor->loop->events, EVLOOP_NONBLOCK);
        if (!LIST_EMPTY(&acceptor->visitors))
            usleep(1000);
    }
}

void acceptor_close(struct acceptor **acceptor)
{
    if (!*acceptor)
        return;
    for (struct entrance *entrance; (entrance = (*acceptor)->entrances); free(entrance)) {
        (*acceptor)->entrances = entrance->next;
        listener_free(&entrance->listener);
    }
    hang_up(*acceptor, SHUT_RD);
    hang_up(*acceptor, SHUT_RDWR);
    SSL_CTX_free((*acceptor)->tls);
    memory_free(acceptor);
}
