#include "gateway/proxy/door.h"

#include <stdlib.h>

#include "base/memory.h"
#include "gateway/http/http1_reader.h"
#include "gateway/http/http1_writer.h"
#include "gateway/http/http2_peek.h"
#include "gateway/net/listener.h"
#include "gateway/net/tls_context.h"
#include "gateway/proxy/client.h"
#include "gateway/proxy/door_requests.h"
#include "gateway/proxy/refusal.h"
#include "gateway/proxy/token.h"

/* npm opens 2,000 connections before it writes to the first. */
enum { STRANGER_MS = 5000, MAX_STRANGERS = 2048, DESCRIPTORS_PER_STRANGER = 4 };

struct stranger {
    TAILQ_ENTRY(stranger) in_door;
    struct door *door;
    struct stream *stream;
    struct event *deadline;
    struct arena arena;
    struct http1_reader reader;
    bool is_http2, is_refused, was_challenged;
    bool has_tunnelled; /* to the door itself */
};

static void greet(struct door *door, struct stream *stream, bool has_tunnelled);

/* Gives its stream. */
static struct stream *release(struct stranger *stranger)
{
    struct stream *stream = stranger->stream;
    TAILQ_REMOVE(&stranger->door->strangers, stranger, in_door);
    stranger->door->stranger_count--;
    event_free(stranger->deadline);
    arena_free(&stranger->arena);
    free(stranger);
    return stream;
}

static void dismiss(struct stranger *stranger, enum ending ending)
{
    stream_close(&(struct stream *){release(stranger)}, ending);
}

static void answer(struct stranger *stranger, struct span start, const struct error *malformed, bool is_last)
{
    CLEANUP(buffer_free) struct buffer wire = {0};
    struct refusal refusal = refusal_make_for_stranger(malformed, &stranger->reader.head, &stranger->arena);
    if (stranger->is_http2) {
        http2_peek_answer(start, &refusal.head, &wire);
    } else {
        http1_write_head(&wire, &refusal.head, (struct http1_framing){.says_close = is_last});
        buffer_append(&wire, refusal.body);
    }
    stream_write(stranger->stream, buffer_view(&wire));
}

/* The stream stays ours, and under the deadline: one that is closed would linger for as long as bytes trickle in. */
static void refuse(struct stranger *stranger, struct span start, const struct error *malformed)
{
    answer(stranger, start, malformed, true);
    stream_end_output(stranger->stream);
    stranger->is_refused = true;
}

/* git sends its password only once it is asked, and with curl 8.14 over TLS, only on the same connection. */
static bool try_challenge(struct stranger *stranger)
{
    if (stranger->was_challenged || stranger->is_http2 || !stranger->reader.keeps_alive ||
        !door_requests_is_bare_connect(&stranger->reader.head))
        return false;
    answer(stranger, SPAN(""), NULL, false);
    arena_free(&stranger->arena);
    stranger->reader = (struct http1_reader){.arena = &stranger->arena};
    stranger->was_challenged = true;
    return true;
}

/* Even a host that is denied gets its tunnel. Clients show nothing of the answer to a CONNECT, so the refusal is given
 * inside, to the request itself. */
static bool try_tunnel(struct stranger *stranger)
{
    struct door *door = stranger->door;
    struct host host;
    uint16_t port;
    if (stranger->has_tunnelled || !door_requests_find_tunnel(door, &stranger->reader.head, &host, &port))
        return false;
    struct stream *stream = release(stranger);
    stream_write(stream, SPAN("HTTP/1.1 200 Connection established\r\n\r\n"));
    if (door_requests_is_own(door, &host, port)) {
        greet(door, stream, true);
    } else {
        struct client client = client_make(door->proxy, &host, port);
        client_serve(&client, stream);
    }
    return true;
}

static enum http1_event read_first_head(struct stranger *stranger, struct span *bytes, struct error *error)
{
    stranger->is_http2 = http2_sniff(*bytes);
    if (stranger->is_http2) {
        arena_free(&stranger->arena);
        stranger->reader.head = (struct http_head){0};
        return http2_peek(*bytes, &stranger->reader.head, &stranger->arena, error);
    }
    size_t held_bytes = bytes->len;
    enum http1_event event = http1_read(&stranger->reader, bytes, error);
    if (event != HTTP1_MORE || held_bytes <= HTTP_MAX_HEAD_BYTES)
        return event;
    error_set(error, NULL, "too many empty lines come before the request");
    return HTTP1_ERROR;
}

/* Only a CONNECT is taken. Any other request is read again, by what serves it. */
static size_t on_input(void *owner, struct span bytes)
{
    struct stranger *stranger = owner;
    struct door *door = stranger->door;
    if (stranger->is_refused)
        return bytes.len;
    struct span rest = bytes;
    struct error error;
    enum http1_event event = read_first_head(stranger, &rest, &error);
    if (event == HTTP1_MORE)
        return 0;
    if (!door_requests_admits(door, &stranger->reader.head)) {
        if (event == HTTP1_ERROR || rest.len || !try_challenge(stranger))
            refuse(stranger, bytes, event == HTTP1_ERROR ? &error : NULL);
        return bytes.len;
    }
    bool is_http2 = stranger->is_http2;
    if (event == HTTP1_HEAD && !is_http2 && try_tunnel(stranger))
        return bytes.len - rest.len;
    door_requests_serve(door, release(stranger), is_http2);
    return 0;
}

static void on_ended(void *owner, enum ending ending, UNUSED const struct error *error)
{
    dismiss(owner, ending);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    dismiss(context, ENDING_RESET);
}

static void greet(struct door *door, struct stream *stream, bool has_tunnelled)
{
    static const struct stream_listener listener = {.input = on_input, .ended = on_ended};
    /* Clients with the token speak at once, so it is the longest silent that makes room. */
    if (door->stranger_count >= MAX_STRANGERS ||
        door->stranger_count * DESCRIPTORS_PER_STRANGER >= door->proxy->max_descriptors)
        dismiss(TAILQ_FIRST(&door->strangers), ENDING_RESET);
    struct stranger *stranger = memory_new(sizeof *stranger);
    *stranger = (struct stranger){.door = door,
                                  .stream = stream,
                                  .deadline = loop_timer_new(&door->proxy->loop, on_deadline, stranger),
                                  .reader.arena = &stranger->arena,
                                  .has_tunnelled = has_tunnelled};
    TAILQ_INSERT_TAIL(&door->strangers, stranger, in_door);
    door->stranger_count++;
    loop_run_after(stranger->deadline, STRANGER_MS);
    stream_listen(stream, &listener, stranger);
    if (door->tls)
        stream_start_tls(stream, tls_server_new(door->tls, NULL, NULL));
}

static void on_accepted(void *context, int fd, UNUSED const union endpoint *peer)
{
    struct door *door = context;
    greet(door, stream_new(&door->proxy->loop, fd, NULL, NULL), false);
}

static bool load_identity(const struct sandbox_door *settings, SSL_CTX **out, struct error *error)
{
    CLEANUP(identity_free) struct identity identity = {0};
    return identity_load(settings->certificates, settings->key, &identity, error) &&
           tls_listener_context_new(&identity, out, error);
}

bool door_open(struct proxy *proxy, const struct sandbox_door *settings, struct error *error)
{
    SSL_CTX *tls = NULL;
    if (settings->certificates.len && !load_identity(settings, &tls, error))
        return false;
    struct door *door = proxy->door = memory_new(sizeof *door);
    *door = (struct door){proxy, secret_new(settings->token), settings->host, settings->port, .tls = tls};
    TAILQ_INIT(&door->strangers);
    proxy->loop.cuts_streams_at_exit = true;
    listener_start(&proxy->loop, settings->listener, on_accepted, door);
    return true;
}

void door_hide_token(const struct door *door, const struct http_head *head)
{
    if (door && head)
        token_mask(door->token, head);
}
