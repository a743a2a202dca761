/* Carries many exchanges at once over HTTP/2, as a server or as a client. */
#include "gateway/net/connection.h"

#include <stdlib.h>

#include "base/memory.h"
#include "gateway/net/http2_leg.h"

enum {
    MAX_STREAMS = 256,
    MAX_UNSENT_FRAMES = 16 * MAX_STREAMS,
    ASSUMED_PEER_STREAMS = 100,
    /* Streams are held back one by one, so that a slow one never stalls the others. */
    CONNECTION_WINDOW_BYTES = 1 << 30,
    /* A client may cancel this many streams, and as many again as it lets finish. */
    FREE_RESETS = 1000,
};

struct http2_connection {
    struct connection connection;
    struct http2_link link;
    bool awaits_settings;
    int64_t reset_balance;
    struct error *failure;
};

static struct http2_leg *leg_of(nghttp2_session *session, int32_t id)
{
    return nghttp2_session_get_stream_user_data(session, id);
}

static void destroy(struct http2_connection *self, enum ending ending, const struct error *error)
{
    bool is_ordinary = ending != ENDING_RESET && !self->failure;
    error = self->failure ? self->failure : error;
    struct leg_failure failure = {self->failure || ending == ENDING_TIMEOUT ? LEG_BROKEN : LEG_STALE, ending, error,
                                  NULL};
    while (!LIST_EMPTY(&self->link.legs))
        http2_leg_detach(LIST_FIRST(&self->link.legs), &failure);
    self->connection.listener->closed(self->connection.owner, is_ordinary ? NULL : error);
    stream_close(&self->link.stream, ending == ENDING_RESET ? ending : ENDING_CLEAN);
    nghttp2_session_del(self->link.session);
    event_free(self->link.pump);
    free(self->failure);
    free(self);
}

/* Says goodbye, and closes once that is written. */
static void give_up(struct http2_connection *self, uint32_t code, const char *cause)
{
    if (!self->failure) {
        self->failure = memory_new(sizeof *self->failure);
        error_set(self->failure, NULL, "HTTP/2 failed: %s", cause);
    }
    nghttp2_session_terminate_session(self->link.session, code);
    stream_pause(self->link.stream);
}

static void on_pump(UNUSED int fd, UNUSED short what, void *context)
{
    struct http2_connection *self = context;
    nghttp2_session *session = self->link.session;
    if (nghttp2_session_send(session) != 0 || self->failure ||
        (!nghttp2_session_want_read(session) && !nghttp2_session_want_write(session))) {
        struct error error;
        error_set(&error, NULL, "the connection was closed");
        destroy(self, ENDING_CLEAN, &error);
    } else if (!self->link.is_server && !self->awaits_settings) {
        stream_set_idle_limit(self->link.stream, self->link.leg_count ? STREAM_IDLE_LIMIT_MS : CONNECTION_POOLED_MS);
    }
}

static ssize_t write_bytes(UNUSED nghttp2_session *session, const uint8_t *bytes, size_t size, UNUSED int flags,
                           void *context)
{
    struct http2_connection *self = context;
    if (stream_is_full(self->link.stream))
        return NGHTTP2_ERR_WOULDBLOCK;
    stream_write(self->link.stream, (struct span){(const char *)bytes, size});
    return (ssize_t)size;
}

static int write_data(UNUSED nghttp2_session *session, UNUSED nghttp2_frame *frame, const uint8_t *frame_header,
                      size_t length, nghttp2_data_source *source, void *context)
{
    struct http2_connection *self = context;
    if (stream_is_full(self->link.stream))
        return NGHTTP2_ERR_WOULDBLOCK;
    http2_leg_write_frame(source->ptr, frame_header, length);
    return 0;
}

static int on_list_start(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2_connection *self = context;
    if (!self->link.is_server || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct http2_leg *leg = http2_leg_new(&self->link, frame->hd.stream_id);
    nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, leg);
    self->connection.listener->request(self->connection.owner, http2_leg_face(leg));
    return 0;
}

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name, size_t name_size,
                    const uint8_t *value, size_t value_size, UNUSED uint8_t flags, void *context)
{
    struct http2_leg *leg = leg_of(session, frame->hd.stream_id);
    struct http_field field = {{(const char *)name, name_size}, {(const char *)value, value_size}};
    if (!leg || http2_leg_receive_field(leg, field))
        return 0;
    give_up(context, NGHTTP2_ENHANCE_YOUR_CALM, "a flood of headers");
    return NGHTTP2_ERR_CALLBACK_FAILURE;
}

/* Left alone, nghttp2 would drop the field and pass the rest of the message. */
static int on_invalid_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name, size_t name_size,
                            const uint8_t *value, size_t value_size, uint8_t flags, void *context)
{
    struct http2_leg *leg = leg_of(session, frame->hd.stream_id);
    if (leg)
        http2_leg_reject_field(leg);
    return on_field(session, frame, name, name_size, value, value_size, flags, context);
}

static int on_data(nghttp2_session *session, UNUSED uint8_t flags, int32_t id, const uint8_t *bytes, size_t size,
                   UNUSED void *context)
{
    struct http2_leg *leg = leg_of(session, id);
    nghttp2_session_consume_connection(session, size);
    if (leg)
        http2_leg_receive_data(leg, (struct span){(const char *)bytes, size});
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2_connection *self = context;
    struct http2_leg *leg = leg_of(session, frame->hd.stream_id);
    bool is_last = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (leg && frame->hd.type == NGHTTP2_HEADERS)
        http2_leg_receive_list_end(leg, is_last);
    if (leg && is_last && (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA))
        http2_leg_receive_end(leg);
    if (!self->link.is_server && (frame->hd.type == NGHTTP2_SETTINGS || frame->hd.type == NGHTTP2_GOAWAY)) {
        self->awaits_settings = false;
        self->connection.listener->available(self->connection.owner);
    }
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t code, void *context)
{
    struct http2_connection *self = context;
    struct http2_leg *leg = leg_of(session, id);
    if (!leg)
        return 0;
    if (code == NGHTTP2_NO_ERROR) {
        http2_leg_detach(leg, NULL);
    } else {
        struct error error;
        error_set(&error, NULL, "the HTTP/2 stream was reset: %s", nghttp2_http2_strerror(code));
        enum leg_fault fault = code == NGHTTP2_REFUSED_STREAM   ? LEG_UNPROCESSED
                               : code == NGHTTP2_PROTOCOL_ERROR ? LEG_MALFORMED
                                                                : LEG_BROKEN;
        http2_leg_detach(leg, &(struct leg_failure){fault, ENDING_RESET, &error, NULL});
    }
    /* A client may cancel with any code, that for no error included. */
    bool is_finished = code == NGHTTP2_NO_ERROR && nghttp2_session_get_stream_local_close(session, id) == 1;
    self->reset_balance += is_finished ? 1 : -1;
    if (!self->link.is_server)
        self->connection.listener->available(self->connection.owner);
    else if (self->reset_balance < -FREE_RESETS)
        give_up(self, NGHTTP2_ENHANCE_YOUR_CALM, "a flood of resets");
    return 0;
}

static size_t on_input(void *owner, struct span bytes)
{
    struct http2_connection *self = owner;
    ssize_t result =
        bytes.len ? nghttp2_session_mem_recv(self->link.session, (const uint8_t *)bytes.ptr, bytes.len) : 0;
    if (result < 0)
        give_up(self, NGHTTP2_PROTOCOL_ERROR, nghttp2_strerror((int)result));
    /* A client that reads nothing must not pile up answers here. */
    if (self->link.is_server && nghttp2_session_get_outbound_queue_size(self->link.session) > MAX_UNSENT_FRAMES)
        give_up(self, NGHTTP2_ENHANCE_YOUR_CALM, "a flood of frames");
    loop_run_soon(self->link.pump);
    return bytes.len;
}

static void on_ended(void *owner, enum ending ending, const struct error *error)
{
    destroy(owner, ending, error);
}

static void on_drained(void *owner)
{
    loop_run_soon(((struct http2_connection *)owner)->link.pump);
}

static const struct stream_listener stream_listener = {.input = on_input, .ended = on_ended, .drained = on_drained};

static struct leg *open_leg(struct connection *connection)
{
    struct http2_connection *self = CONTAINER_OF(connection, struct http2_connection, connection);
    uint32_t limit = nghttp2_session_get_remote_settings(self->link.session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    /* Where the limit is 0, one request waits for it to rise. Dialling again would only find the same. */
    bool is_full = self->link.leg_count && self->link.leg_count >= limit;
    if (self->awaits_settings || self->failure || is_full || stream_has_ended(self->link.stream) ||
        !nghttp2_session_check_request_allowed(self->link.session))
        return NULL;
    return http2_leg_face(http2_leg_new(&self->link, 0));
}

static nghttp2_session *new_session(struct http2_connection *self)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_send_callback(memory_require(callbacks), write_bytes);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, write_data);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_list_start);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);

    nghttp2_option *options = NULL;
    nghttp2_option_new(&options);
    nghttp2_option_set_no_auto_window_update(memory_require(options), 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_peer_max_concurrent_streams(options, ASSUMED_PEER_STREAMS);
    nghttp2_option_set_max_send_header_block_length(options, 2 * HTTP_MAX_HEAD_BYTES);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1); /* we trim, as for HTTP/1.1 */

    nghttp2_session *session = NULL;
    int result = (self->link.is_server ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(&session, callbacks,
                                                                                                    self, options);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return memory_require(result == 0 ? session : NULL);
}

struct connection *http2_connection_new(struct stream *stream, const struct connection_listener *listener, void *owner)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, HTTP2_WINDOW_BYTES},
    };
    struct http2_connection *self = memory_new(sizeof *self);
    struct loop *loop = stream_loop(stream);
    self->connection = (struct connection){listener, owner, open_leg};
    self->link = (struct http2_link){.stream = stream, .loop = loop, .is_server = listener->request != NULL};
    self->link.session = new_session(self);
    self->link.pump = loop_timer_new(loop, on_pump, self);
    /* Without ALPN, only the server's own settings show that it speaks HTTP/2. */
    self->awaits_settings = !self->link.is_server && !stream_ssl(stream);

    nghttp2_submit_settings(self->link.session, NGHTTP2_FLAG_NONE, settings, COUNT(settings));
    nghttp2_session_set_local_window_size(self->link.session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW_BYTES);
    stream_listen(stream, &stream_listener, self);
    if (self->awaits_settings)
        stream_set_idle_limit(stream, CONNECTION_PROBE_MS);
    loop_run_soon(self->link.pump);
    return &self->connection;
}
