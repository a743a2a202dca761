/* Carries exchanges over HTTP/1.1, one after another, as a server or as a client. */
#include "gateway/net/connection.h"

#include <stdlib.h>

#include "base/memory.h"
#include "gateway/http/http1_turn.h"

struct http1_connection {
    struct connection connection;
    struct leg leg;
    struct stream *stream; /* NULL once closed */
    struct http1_turn turn;
    bool is_server, is_reused, is_half_closed, has_unread_input;
    bool is_dispatching; /* a callback is running, so freeing must wait */
};

static struct http1_connection *from_leg(struct leg *leg)
{
    return CONTAINER_OF(leg, struct http1_connection, leg);
}

static void begin_turn(struct http1_connection *self)
{
    arena_free(&self->leg.arena);
    self->turn = (struct http1_turn){.reader = {.arena = &self->leg.arena, .is_response = !self->is_server}};
}

static void free_if_done(struct http1_connection *self)
{
    if (self->stream || self->turn.is_open || self->is_dispatching)
        return;
    arena_free(&self->leg.arena);
    free(self);
}

static void close_stream(struct http1_connection *self, enum ending ending, const struct error *error)
{
    if (!self->stream)
        return;
    stream_close(&self->stream, ending);
    self->connection.listener->closed(self->connection.owner, error);
}

static void send_formatted(struct http1_connection *self, struct buffer *text)
{
    stream_write(self->stream, buffer_view(text));
    buffer_clear(text);
}

static void send_head(struct leg *leg, const struct http_head *head)
{
    struct http1_connection *self = from_leg(leg);
    struct http1_framing framing = {0};
    if (!self->is_server) {
        framing = http1_frame_request(&self->turn, head);
    } else if (head->status >= 200) {
        framing = http1_frame_response(&self->turn, head);
    } else if (head->status == 101) {
        http1_switch_protocols(&self->turn);
        stream_resume(self->stream);
    } else if (self->turn.reader.is_http10) {
        return; /* it would take an interim response for the answer */
    }
    struct buffer *text = &stream_loop(self->stream)->formatted;
    http1_write_head(text, head, framing);
    send_formatted(self, text);
}

static bool send_data(struct leg *leg, struct span bytes)
{
    struct http1_connection *self = from_leg(leg);
    if (self->turn.is_chunked)
        stream_write(self->stream, http1_chunk_start(bytes.len, (char[HTTP1_CHUNK_START_BYTES]){0}));
    stream_write(self->stream, bytes);
    if (self->turn.is_chunked)
        stream_write(self->stream, SPAN("\r\n"));
    return !stream_is_full(self->stream);
}

static void send_end(struct leg *leg, const struct http_fields *trailers)
{
    struct http1_connection *self = from_leg(leg);
    self->turn.has_whole_output = true;
    if (self->turn.is_chunked) {
        struct buffer *text = &stream_loop(self->stream)->formatted;
        http1_write_last_chunk(text, trailers);
        send_formatted(self, text);
    } else if (self->turn.ends_with_connection) {
        stream_end_output(self->stream);
    }
}

static void set_paused(struct leg *leg, bool is_paused)
{
    struct http1_connection *self = from_leg(leg);
    if (is_paused != self->turn.is_paused)
        (is_paused ? stream_pause : stream_resume)(self->stream);
    self->turn.is_paused = is_paused;
}

static void reuse(struct http1_connection *self)
{
    begin_turn(self);
    self->is_reused = true;
    stream_resume(self->stream);
    if (self->is_server)
        return;
    stream_set_idle_limit(self->stream, CONNECTION_POOLED_MS);
    self->connection.listener->available(self->connection.owner);
}

static void close_leg(struct leg *leg, enum ending cut)
{
    struct http1_connection *self = from_leg(leg);
    const struct http1_turn *turn = &self->turn;
    self->turn.is_open = false;
    /* A server's response has said whether the connection goes on. A client must see for itself. */
    bool is_whole = turn->has_whole_output && (self->is_server || turn->has_whole_input);
    if (!is_whole && !self->is_server)
        close_stream(self, ENDING_RESET, NULL);
    else if (!is_whole)
        close_stream(self, turn->ends_with_connection ? cut : ENDING_RAGGED, NULL);
    else if (turn->is_last || self->is_half_closed || !turn->reader.keeps_alive || self->has_unread_input)
        close_stream(self, ENDING_CLEAN, NULL);
    else
        reuse(self);
    free_if_done(self);
}

static const struct leg_ops leg_ops = {send_head, send_data, send_end, set_paused, close_leg};

static void fail_leg(struct http1_connection *self, struct leg_failure failure)
{
    self->turn.is_last = true;
    self->leg.listener->failed(self->leg.owner, &failure);
}

static void deliver_head(struct http1_connection *self)
{
    struct http1_turn *turn = &self->turn;
    struct http_head *head = &turn->reader.head;
    if (head->status == 101 && !(turn->offers_switch && span_equal_nocase(head->upgrade, SPAN("websocket")))) {
        struct error error;
        error_set(&error, NULL, "the server switched to a protocol that was not asked for");
        fail_leg(self, (struct leg_failure){LEG_MALFORMED, ENDING_RESET, &error, NULL});
        return;
    }
    if (head->status == 101)
        http1_switch_protocols(turn);
    else if (self->is_server && head->upgrade.len)
        turn->has_whole_input = true;
    /* A server that answers before it has the whole body may never read the rest as one. */
    turn->is_last |= head->status >= 200 && !turn->has_whole_output;
    self->leg.listener->head(self->leg.owner, head);
}

static void deliver(struct http1_connection *self, enum http1_event event, const struct error *error)
{
    struct http1_turn *turn = &self->turn;
    if (!turn->is_open) {
        turn->is_open = true;
        self->connection.listener->request(self->connection.owner, &self->leg);
    }
    if (event == HTTP1_HEAD) {
        deliver_head(self);
    } else if (event == HTTP1_DATA) {
        self->leg.listener->data(self->leg.owner, turn->reader.data);
    } else if (event == HTTP1_END) {
        turn->has_whole_input = true;
        self->leg.listener->end(self->leg.owner, &turn->reader.trailers);
    } else {
        fail_leg(self, (struct leg_failure){LEG_MALFORMED, ENDING_RESET, error, &turn->reader.head});
    }
}

static bool must_wait(const struct http1_connection *self)
{
    if (self->turn.is_open)
        return self->turn.is_paused || self->turn.has_whole_input;
    /* A client that sends requests and reads no answers must not fill our memory with them. */
    return stream_is_full(self->stream);
}

static size_t on_input(void *owner, struct span bytes)
{
    struct http1_connection *self = owner;
    struct span rest = bytes;
    self->is_dispatching = true;
    while (self->stream) {
        if (!self->is_server && !self->turn.is_open) {
            if (rest.len)
                close_stream(self, ENDING_RESET, NULL);
            break;
        }
        if (must_wait(self)) {
            if (rest.len)
                stream_pause(self->stream);
            self->has_unread_input |= !self->is_server && self->turn.has_whole_input && rest.len;
            break;
        }
        struct error error;
        self->turn.has_input |= rest.len > 0;
        enum http1_event event = http1_read(&self->turn.reader, &rest, &error);
        if (event == HTTP1_MORE)
            break;
        self->has_unread_input = !self->is_server && rest.len;
        deliver(self, event, &error);
    }
    self->is_dispatching = false;
    free_if_done(self);
    return bytes.len - rest.len;
}

static void end_connection(struct http1_connection *self, enum ending ending, const struct error *error)
{
    struct http1_turn *turn = &self->turn;
    self->is_dispatching = true;
    if (turn->is_open) {
        bool is_stale = !self->is_server && self->is_reused && !turn->has_input && ending != ENDING_TIMEOUT;
        fail_leg(self, (struct leg_failure){is_stale ? LEG_STALE : LEG_BROKEN, ending, error, NULL});
    }
    close_stream(self, ending == ENDING_RESET ? ending : ENDING_CLEAN, ending == ENDING_RESET ? error : NULL);
    self->is_dispatching = false;
    free_if_done(self);
}

static void on_ended(void *owner, enum ending ending, const struct error *error)
{
    struct http1_connection *self = owner;
    struct http1_turn *turn = &self->turn;
    /* WebSocket has a closing handshake of its own, and many peers leave out TLS's after it. */
    bool is_clean = turn->is_open && (ending == ENDING_CLEAN || (ending == ENDING_RAGGED && turn->has_switched));
    /* The body may be over already, with its end held back by a pause. */
    bool is_at_end = turn->reader.part == HTTP1_IN_BODY && turn->reader.remaining_bytes == 0;
    bool is_rest = turn->reader.part == HTTP1_IN_REST && ending <= ENDING_RAGGED;
    bool awaits_end = turn->is_open && !turn->has_whole_input;
    self->is_half_closed = true;
    if (awaits_end && turn->is_paused && (is_at_end || is_rest))
        return;
    if (awaits_end && (is_at_end || (is_rest && is_clean))) {
        stream_resume(self->stream); /* which brings us here again, with the message over */
        deliver(self, HTTP1_END, NULL);
    } else if (!(is_clean && turn->has_whole_input && (self->is_server || turn->has_switched))) {
        end_connection(self, ending, error);
    }
}

static void on_drained(void *owner)
{
    struct http1_connection *self = owner;
    if (self->turn.is_open)
        self->leg.listener->drained(self->leg.owner);
    else
        stream_resume(self->stream);
}

static const struct stream_listener stream_listener = {.input = on_input, .ended = on_ended, .drained = on_drained};

static struct leg *open_leg(struct connection *connection)
{
    struct http1_connection *self = CONTAINER_OF(connection, struct http1_connection, connection);
    if (self->turn.is_open || stream_has_ended(self->stream))
        return NULL;
    self->turn.is_open = true;
    stream_set_idle_limit(self->stream, STREAM_IDLE_LIMIT_MS);
    return &self->leg;
}

struct connection *http1_connection_new(struct stream *stream, const struct connection_listener *listener, void *owner)
{
    struct http1_connection *self = memory_new(sizeof *self);
    self->connection = (struct connection){listener, owner, open_leg};
    self->leg.ops = &leg_ops;
    self->stream = stream;
    self->is_server = listener->request != NULL;
    begin_turn(self);
    stream_listen(stream, &stream_listener, self);
    if (self->is_server)
        stream_watch_for_reset(stream);
    else
        stream_set_idle_limit(stream, CONNECTION_POOLED_MS);
    return &self->connection;
}
