#include "gateway/net/pool.h"

#include <stdlib.h>

#include "base/memory.h"
#include "gateway/net/connection.h"
#include "gateway/net/tls_context.h"

enum {
    MAX_SERVERS = 1024,
    MAX_PARALLEL_DIALS = 64,
    KEY_FLAG_BYTES = 4,
    KEY_BYTES = KEY_FLAG_BYTES + sizeof(uintptr_t) + HOST_MAX_BYTES
};

/* A connection to a server, or a dial that will be one. */
struct line {
    struct pool_server *server;
    struct connection *connection;
    struct address address;
    LIST_ENTRY(line) in_server;
    bool may_have_room; /* and so is listed */
    bool is_probe;      /* of whether a server without TLS speaks HTTP/2 */
};

struct pool_server {
    struct pool *pool;
    char key[KEY_BYTES];
    size_t key_size;
    struct destination destination;
    bool wants_plain_http2, tries_plain_http2;
    bool is_http1; /* as far as is known; else one dial may serve all who wait */
    SSL_SESSION *session;
    TAILQ_HEAD(, pool_waiter) waiters;
    LIST_HEAD(, line) lines; /* the most recently used first */
    size_t waiter_count, dial_count, line_count;
    struct event *dispatch;
};

struct pool {
    const struct dialer *dialer;
    struct map servers;
    size_t kept_bytes;
};

size_t *pool_kept_bytes(struct pool *pool)
{
    return &pool->kept_bytes;
}

void pool_cancel(struct pool_waiter *waiter)
{
    if (!waiter->server)
        return;
    TAILQ_REMOVE(&waiter->server->waiters, waiter, in_server);
    waiter->server->waiter_count--;
    waiter->server = NULL;
}

static void set_room(struct line *line, bool may_have_room)
{
    if (line->may_have_room)
        LIST_REMOVE(line, in_server);
    if (may_have_room)
        LIST_INSERT_HEAD(&line->server->lines, line, in_server);
    line->may_have_room = may_have_room;
}

static void dispatch_soon(struct pool_server *server)
{
    if (server->waiter_count)
        loop_run_soon(server->dispatch);
}

static void offer_room(struct line *line)
{
    set_room(line, true);
    dispatch_soon(line->server);
}

static bool serve_next(struct line *line)
{
    struct pool_server *server = line->server;
    struct leg *leg = line->connection->open_leg(line->connection);
    if (!leg)
        return false;
    struct pool_waiter *waiter = TAILQ_FIRST(&server->waiters);
    pool_cancel(waiter);
    leg->address = memcpy(arena_alloc(&leg->arena, 1, sizeof line->address), &line->address, sizeof line->address);
    bool is_forwarded = server->destination.layer == DIAL_FORWARDED;
    waiter->ready(waiter, leg, is_forwarded ? dialer_proxy_for(server->pool->dialer, &server->destination) : NULL);
    return true;
}

static void end_dial(struct line *line)
{
    line->server->dial_count--;
    line->is_probe = false;
    offer_room(line);
    /* At once, so that a server which hangs up on everyone fails a request and is not dialled for ever. */
    if (line->server->waiter_count)
        serve_next(line);
}

static void on_available(void *owner)
{
    struct line *line = owner;
    (line->is_probe ? end_dial : offer_room)(line);
}

static void drop_line(struct line *line)
{
    set_room(line, false);
    line->server->line_count--;
    dispatch_soon(line->server);
    free(line);
}

/* The waiters that no other dial is for share this one's fate, or a dead server would be dialled once for each. */
static void fail_waiters(struct pool_server *server, const struct leg_failure *failure)
{
    for (size_t count = server->waiter_count; count > server->dial_count && server->waiter_count; count--) {
        struct pool_waiter *waiter = TAILQ_FIRST(&server->waiters);
        pool_cancel(waiter);
        waiter->failed(waiter, failure);
    }
}

static void on_closed(void *owner, UNUSED const struct error *error)
{
    struct line *line = owner;
    if (line->is_probe) {
        line->server->dial_count--;
        line->server->tries_plain_http2 = false;
    }
    drop_line(line);
}

static const struct connection_listener connection_listener = {.available = on_available, .closed = on_closed};

static void on_connected(void *owner, struct stream *stream, const struct address *address)
{
    struct line *line = owner;
    struct pool_server *server = line->server;
    line->address = *address;
    line->is_probe = server->tries_plain_http2;
    server->is_http1 = !line->is_probe && !tls_chose_http2(stream_ssl(stream));
    line->connection =
        (server->is_http1 ? http1_connection_new : http2_connection_new)(stream, &connection_listener, line);
    if (!line->is_probe)
        end_dial(line);
}

static void on_dial_failed(void *owner, const struct leg_failure *failure)
{
    struct line *line = owner;
    line->server->dial_count--;
    fail_waiters(line->server, failure);
    drop_line(line);
}

static const struct dial_listener dial_listener = {.connected = on_connected, .failed = on_dial_failed};

static void on_dispatch(UNUSED int fd, UNUSED short what, void *context)
{
    struct pool_server *server = context;
    for (struct line *line; server->waiter_count && (line = LIST_FIRST(&server->lines));)
        if (!serve_next(line))
            set_room(line, false);

    size_t limit = server->is_http1 ? MAX_PARALLEL_DIALS : 1;
    while (server->dial_count < server->waiter_count && server->dial_count < limit) {
        struct line *line = memory_new(sizeof *line);
        line->server = server;
        server->dial_count++;
        server->line_count++;
        dial_start(server->pool->dialer, &server->destination, &server->session, &dial_listener, line);
    }
}

static void forget_idle_servers(struct pool *pool)
{
    struct map kept = {0};
    struct pool_server *server;
    for (size_t position = 0; (server = map_next(&pool->servers, &position));) {
        if (server->line_count || server->waiter_count) {
            map_put(&kept, (struct span){server->key, server->key_size}, server);
        } else {
            SSL_SESSION_free(server->session);
            SSL_CTX_free(server->destination.tls);
            event_free(server->dispatch);
            free(server);
        }
    }
    map_free(&pool->servers);
    pool->servers = kept;
}

static enum dial_layer layer_for(const struct origin *origin)
{
    if (origin->is_tls)
        return origin->protocol == ORIGIN_UPGRADABLE ? DIAL_TLS_HTTP1 : DIAL_TLS_HTTP;
    return origin->protocol == ORIGIN_ANY_HTTP ? DIAL_FORWARDED : DIAL_BYTES;
}

static struct pool_server *add_server(struct pool *pool, const struct origin *origin, struct span key)
{
    if (pool->servers.count && pool->servers.count % MAX_SERVERS == 0)
        forget_idle_servers(pool);
    struct pool_server *server = memory_new(sizeof *server);
    server->pool = pool;
    server->key_size = key.len;
    server->destination =
        (struct destination){origin->host, origin->port, layer_for(origin), origin->may_resolve_remotely, origin->tls};
    /* This also keeps the address, which is part of the key, from going to another context. */
    if (origin->tls)
        SSL_CTX_up_ref(origin->tls);
    server->wants_plain_http2 = origin->protocol == ORIGIN_PLAIN_HTTP2;
    server->dispatch = loop_timer_new(pool->dialer->loop, on_dispatch, server);
    TAILQ_INIT(&server->waiters);
    map_put(&pool->servers, (struct span){memcpy(server->key, key.ptr, key.len), key.len}, server);
    return server;
}

void pool_wait(struct pool *pool, const struct origin *origin, struct pool_waiter *waiter)
{
    char bytes[KEY_BYTES] = {(char)(origin->port >> 8), (char)origin->port, (char)origin->is_tls,
                             (char)origin->protocol};
    memcpy(bytes + KEY_FLAG_BYTES, &(uintptr_t){(uintptr_t)origin->tls}, sizeof(uintptr_t));
    memcpy(bytes + KEY_BYTES - HOST_MAX_BYTES, origin->host.text, origin->host.len);
    struct span key = {bytes, KEY_BYTES - HOST_MAX_BYTES + origin->host.len};
    struct pool_server *server = map_get(&pool->servers, key);
    waiter->server = server = server ? server : add_server(pool, origin, key);
    /* A server that failed the probe may only have been starting up. */
    if (server->wants_plain_http2 && !server->line_count && !server->waiter_count)
        server->tries_plain_http2 = true;
    TAILQ_INSERT_TAIL(&server->waiters, waiter, in_server);
    server->waiter_count++;
    dispatch_soon(server);
}

struct pool *pool_new(const struct dialer *dialer)
{
    struct pool *pool = memory_new(sizeof *pool);
    pool->dialer = dialer;
    return pool;
}
