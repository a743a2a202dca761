#include "gateway/net/fetch.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "gateway/http/syntax.h"

enum {
    MAX_KEPT_BYTES = 64 << 10,
    /* HTTP/2 servers retire each connection in time, and turn down the requests that were on their way just then. */
    MAX_KEPT_HTTP2_BYTES = 1 << 20,
    MAX_KEPT_IN_ALL_BYTES = 32 << 20,
    MAX_RETRIES = 10,
    MAX_INTERIM_RESPONSES = 16,
};

struct fetch {
    struct leg leg;
    struct pool *pool;
    struct origin origin;
    struct pool_waiter waiter;
    struct leg *carrier;
    struct address address;
    bool is_forwarded, is_paused, was_full;
    unsigned retries, interim_responses;

    /* The request so far. Its body is kept while it waits, and after that only while it could be sent again. */
    const struct http_head *head;
    struct buffer body;
    size_t counted_bytes; /* of it, in the pool's count */
    struct http_fields trailers;
    bool has_ended, is_kept_whole;
};

static struct fetch *from_leg(struct leg *leg)
{
    return CONTAINER_OF(leg, struct fetch, leg);
}

static void stop_keeping(struct fetch *fetch)
{
    fetch->is_kept_whole = false;
    buffer_free(&fetch->body);
    *pool_kept_bytes(fetch->pool) -= fetch->counted_bytes;
    fetch->counted_bytes = 0;
}

/* For a request that has a carrier, and a body of that size so far. */
static void keep_if_there_is_room(struct fetch *fetch, size_t size)
{
    if (size <= MAX_KEPT_BYTES || !fetch->is_kept_whole)
        return;
    size_t *in_all = pool_kept_bytes(fetch->pool);
    *in_all += size - fetch->counted_bytes;
    fetch->counted_bytes = size;
    if (!fetch->carrier->is_http2 || MAX(size, fetch->head->body_bytes) > MAX_KEPT_HTTP2_BYTES ||
        *in_all > MAX_KEPT_IN_ALL_BYTES)
        stop_keeping(fetch);
}

static void fail_because(struct fetch *fetch, const char *fix, const char *cause)
{
    struct error error;
    error_set(&error, fix, "%s", cause);
    fetch->leg.listener->failed(fetch->leg.owner, &(struct leg_failure){LEG_BROKEN, ENDING_RESET, &error, NULL});
}

static void on_head(void *owner, struct http_head *head)
{
    struct fetch *fetch = owner;
    stop_keeping(fetch);
    if (head->status < 200 && ++fetch->interim_responses > MAX_INTERIM_RESPONSES)
        fail_because(fetch, NULL, "the server sent more than 16 interim responses");
    else if (head->status == 407 && fetch->is_forwarded)
        fail_because(fetch, "put the proxy's user and password in its URL", "the upstream proxy asks for a login");
    else
        fetch->leg.listener->head(fetch->leg.owner, head);
}

static void on_data(void *owner, struct span bytes)
{
    struct fetch *fetch = owner;
    fetch->leg.listener->data(fetch->leg.owner, bytes);
}

static void on_end(void *owner, struct http_fields *trailers)
{
    struct fetch *fetch = owner;
    fetch->leg.listener->end(fetch->leg.owner, trailers);
}

static void on_drained(void *owner)
{
    struct fetch *fetch = owner;
    fetch->leg.listener->drained(fetch->leg.owner);
}

static void on_failed(void *owner, const struct leg_failure *failure)
{
    struct fetch *fetch = owner;
    /* A server that closed a pooled connection as we wrote to it may still have acted on the request. */
    bool is_safe = failure->fault == LEG_UNPROCESSED ||
                   (failure->fault == LEG_STALE && http_method_is_idempotent(fetch->head->method));
    if (!is_safe || !fetch->is_kept_whole || fetch->retries++ == MAX_RETRIES) {
        fetch->leg.listener->failed(fetch->leg.owner, failure);
        return;
    }
    leg_close(&fetch->carrier, ENDING_RESET);
    pool_wait(fetch->pool, &fetch->origin, &fetch->waiter);
}

static const struct leg_listener carrier_listener = {on_head, on_data, on_end, on_drained, on_failed};

static const struct http_head *address_to_proxy(struct fetch *fetch, const struct corporate_proxy *proxy)
{
    struct arena *arena = &fetch->leg.arena;
    struct http_head *head = memcpy(arena_alloc(arena, 1, sizeof *head), fetch->head, sizeof *head);
    CLEANUP(buffer_free) struct buffer authority = {0};
    host_append_authority(&authority, &fetch->origin.host, fetch->origin.port == 80 ? 0 : fetch->origin.port);
    head->scheme = SPAN("http");
    head->authority = arena_copy(arena, buffer_view(&authority));
    head->fields = http_fields_copy(&fetch->head->fields, arena);
    if (proxy->authorization.len)
        http_fields_add(&head->fields, arena, SPAN("Proxy-Authorization"), proxy->authorization);
    return head;
}

static void on_ready(struct pool_waiter *waiter, struct leg *carrier, const struct corporate_proxy *proxy)
{
    struct fetch *fetch = CONTAINER_OF(waiter, struct fetch, waiter);
    fetch->carrier = carrier;
    fetch->address = *carrier->address;
    fetch->leg.address = &fetch->address;
    fetch->is_forwarded = proxy != NULL;
    leg_listen(carrier, &carrier_listener, fetch);
    leg_set_paused(carrier, fetch->is_paused);
    leg_send_head(carrier, proxy ? address_to_proxy(fetch, proxy) : fetch->head);
    bool has_room = leg_send_data(carrier, buffer_view(&fetch->body));
    if (fetch->has_ended)
        leg_send_end(carrier, &fetch->trailers);
    keep_if_there_is_room(fetch, buffer_size(&fetch->body));
    if (fetch->was_full && has_room)
        on_drained(fetch);
}

static void on_unreachable(struct pool_waiter *waiter, const struct leg_failure *failure)
{
    struct fetch *fetch = CONTAINER_OF(waiter, struct fetch, waiter);
    fetch->leg.listener->failed(fetch->leg.owner, failure);
}

static bool send_data(struct leg *leg, struct span bytes)
{
    struct fetch *fetch = from_leg(leg);
    if (fetch->carrier)
        keep_if_there_is_room(fetch, buffer_size(&fetch->body) + bytes.len);
    if (fetch->is_kept_whole)
        buffer_append(&fetch->body, bytes);
    bool has_room = fetch->carrier ? leg_send_data(fetch->carrier, bytes) : buffer_size(&fetch->body) < MAX_KEPT_BYTES;
    fetch->was_full |= !has_room;
    return has_room;
}

static void send_end(struct leg *leg, const struct http_fields *trailers)
{
    struct fetch *fetch = from_leg(leg);
    fetch->has_ended = true;
    fetch->trailers = http_fields_copy(trailers, &leg->arena);
    if (fetch->carrier)
        leg_send_end(fetch->carrier, trailers);
}

static void set_paused(struct leg *leg, bool is_paused)
{
    struct fetch *fetch = from_leg(leg);
    fetch->is_paused = is_paused;
    if (fetch->carrier)
        leg_set_paused(fetch->carrier, is_paused);
}

static void close_leg(struct leg *leg, enum ending cut)
{
    struct fetch *fetch = from_leg(leg);
    pool_cancel(&fetch->waiter);
    leg_close(&fetch->carrier, cut);
    stop_keeping(fetch);
    SSL_CTX_free(fetch->origin.tls);
    arena_free(&leg->arena);
    free(fetch);
}

static const struct leg_ops leg_ops = {
    .send_data = send_data, .send_end = send_end, .set_paused = set_paused, .close = close_leg};

struct leg *fetch_start(struct pool *pool, const struct origin *origin, const struct http_head *head,
                        const struct leg_listener *listener, void *owner)
{
    struct fetch *fetch = memory_resize(NULL, 1, sizeof *fetch);
    *fetch = (struct fetch){.leg = {.ops = &leg_ops, .listener = listener, .owner = owner},
                            .pool = pool,
                            .origin = *origin,
                            .waiter = {.ready = on_ready, .failed = on_unreachable},
                            .head = head,
                            .is_kept_whole = true};
    if (origin->tls)
        SSL_CTX_up_ref(origin->tls);
    pool_wait(pool, origin, &fetch->waiter);
    return &fetch->leg;
}
