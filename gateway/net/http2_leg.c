#include "gateway/net/http2_leg.h"

#include <stdlib.h>

#include "base/memory.h"
#include "gateway/http/http2_head.h"
#include "gateway/http/syntax.h"

enum {
    FULL_BYTES = 64 * 1024,
    FRAME_HEADER_BYTES = 9,
    WIDE_WINDOW_BYTES = 4 * 1024 * 1024,
    MAX_WIDE_WINDOWS = 4,
    HEAD_FLOOD_BYTES = 4 * HTTP_MAX_HEAD_BYTES,
};

struct http2_leg {
    struct leg leg;
    struct http2_link *link; /* NULL once the stream is over */
    struct loop *loop;
    LIST_ENTRY(http2_leg) in_link;
    int32_t id;
    struct event *wake;
    bool is_server, is_owned, is_dispatching;

    struct http_head head;
    struct http_fields trailers;
    size_t list_bytes;
    struct error *malformed;
    struct buffer held; /* came while the leg was paused */
    uint64_t delivered_bytes;
    bool answers_head, has_head, has_whole_input, has_told_end, is_paused, is_wide;
    struct leg_failure failure; /* waits behind held data if it has an `error` */

    struct http_head *withheld_head;
    struct buffer outgoing;
    struct http2_list outgoing_trailers;
    bool has_sent_head, has_whole_output, was_full;
};

static struct http2_leg *from_leg(struct leg *leg)
{
    return CONTAINER_OF(leg, struct http2_leg, leg);
}

static void free_if_done(struct http2_leg *self)
{
    if (self->link || self->is_owned || self->is_dispatching)
        return;
    self->loop->wide_windows -= self->is_wide;
    loop_event_free(&self->wake);
    buffer_free(&self->held);
    buffer_free(&self->outgoing);
    arena_free(&self->leg.arena);
    free(self);
}

/* The peer may send as much again as the owner has taken. That ties the two sides' flow control together. */
static void deliver_data(struct http2_leg *self, struct span bytes)
{
    if (self->is_owned)
        self->leg.listener->data(self->leg.owner, bytes);
    if (!self->link)
        return;
    nghttp2_session_consume_stream(self->link->session, self->id, bytes.len);
    self->delivered_bytes += bytes.len;
    if (!self->is_wide && self->delivered_bytes >= HTTP2_WINDOW_BYTES && self->loop->wide_windows < MAX_WIDE_WINDOWS) {
        self->is_wide = true;
        self->loop->wide_windows++;
        nghttp2_session_set_local_window_size(self->link->session, NGHTTP2_FLAG_NONE, self->id, WIDE_WINDOW_BYTES);
    }
    loop_run_soon(self->link->pump);
}

/* Gives the owner what has been waiting for it. */
static void catch_up(struct http2_leg *self)
{
    self->is_dispatching = true;
    while (buffer_size(&self->held) && !self->is_paused) {
        struct span bytes = span_first(buffer_view(&self->held), LOOP_READ_BYTES);
        deliver_data(self, bytes);
        buffer_consume(&self->held, bytes.len);
    }
    if (!self->is_paused) {
        buffer_free(&self->held);
        if (self->is_owned && self->has_whole_input && !self->has_told_end && !self->malformed) {
            self->has_told_end = true;
            self->leg.listener->end(self->leg.owner, &self->trailers);
        }
    }
    bool owes_response = !self->is_server && self->has_whole_input && !self->has_told_end;
    if (self->is_owned && self->failure.error && !owes_response)
        self->leg.listener->failed(self->leg.owner, &self->failure);
    if (self->is_owned && self->was_full && buffer_size(&self->outgoing) == 0) {
        self->was_full = false;
        self->leg.listener->drained(self->leg.owner);
    }
    self->is_dispatching = false;
    free_if_done(self);
}

static void on_wake(UNUSED int fd, UNUSED short what, void *context)
{
    catch_up(context);
}

static void wake(struct http2_leg *self)
{
    if (!self->wake)
        self->wake = loop_timer_new(self->loop, on_wake, self);
    loop_run_soon(self->wake);
}

static struct error *keep_error(struct http2_leg *self, const struct error *error)
{
    return memcpy(arena_alloc(&self->leg.arena, 1, sizeof *error), error, sizeof *error);
}

bool http2_leg_receive_field(struct http2_leg *self, struct http_field field)
{
    self->list_bytes += field.name.len + field.value.len + strlen(": \r\n");
    if (self->malformed)
        return self->list_bytes < HEAD_FLOOD_BYTES;

    struct error error;
    struct arena *arena = &self->leg.arena;
    bool is_good;
    if (self->list_bytes > HTTP_MAX_HEAD_BYTES)
        is_good = error_set(&error, NULL, "the headers take more than 64 KiB");
    else if (self->has_head)
        is_good = http2_fields_add(&self->trailers, arena, field, &error);
    else
        is_good = http2_head_add(&self->head, arena, field, &error);
    if (!is_good)
        self->malformed = keep_error(self, &error);
    return true;
}

void http2_leg_reject_field(struct http2_leg *self)
{
    struct error error;
    error_set(&error, NULL, "a header holds a byte that HTTP/2 does not allow there");
    if (!self->malformed)
        self->malformed = keep_error(self, &error);
}

static bool finish_head(struct http2_leg *self, bool is_last, struct error *error)
{
    if (self->is_server)
        return http2_finish_request(&self->head, &self->leg.arena, is_last, error);
    return http2_finish_response(&self->head, self->answers_head, is_last, error);
}

void http2_leg_receive_list_end(struct http2_leg *self, bool is_last)
{
    struct error error;
    self->list_bytes = 0;
    if (!self->malformed && !self->has_head && !finish_head(self, is_last, &error))
        self->malformed = keep_error(self, &error);
    if (!self->is_owned)
        return;
    if (self->malformed) {
        struct leg_failure failure = {LEG_MALFORMED, ENDING_RESET, self->malformed, &self->head};
        self->leg.listener->failed(self->leg.owner, &failure);
    } else if (self->has_head) {
        http_clean_trailers(&self->trailers);
    } else {
        self->has_head = self->is_server || self->head.status >= 200;
        self->leg.listener->head(self->leg.owner, &self->head);
        if (!self->has_head)
            self->head = (struct http_head){0};
    }
}

void http2_leg_receive_data(struct http2_leg *self, struct span bytes)
{
    /* nghttp2 lets a body through after a 204, where an HTTP/1.1 client would read it as the next response. */
    if (self->is_owned && self->head.body == HTTP_BODY_NONE)
        return;
    if (self->is_paused || buffer_size(&self->held))
        buffer_append(&self->held, bytes);
    else
        deliver_data(self, bytes);
}

void http2_leg_detach(struct http2_leg *self, const struct leg_failure *failure)
{
    bool was_reused = self->link->has_answered;
    LIST_REMOVE(self, in_link);
    self->link->leg_count--;
    self->link = NULL;
    if (self->is_owned && (failure || !self->has_whole_input || !self->has_whole_output)) {
        struct error error;
        error_set(&error, NULL, "the stream was closed early");
        self->failure = failure ? *failure : (struct leg_failure){LEG_BROKEN, ENDING_RESET, &error, NULL};
        self->failure.error = keep_error(self, self->failure.error);
        if (self->failure.fault == LEG_STALE && (self->is_server || self->has_head || !was_reused))
            self->failure.fault = LEG_BROKEN;
    }
    catch_up(self);
}

static ssize_t offer_frame(nghttp2_session *session, int32_t id, UNUSED uint8_t *space, size_t room, uint32_t *flags,
                           nghttp2_data_source *source, UNUSED void *context)
{
    struct http2_leg *self = source->ptr;
    size_t size = buffer_size(&self->outgoing);
    /* A response that was cut gives what it has, and then fails the stream. */
    if (size == 0 && !self->has_whole_output)
        return self->is_owned ? NGHTTP2_ERR_DEFERRED : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (size > room)
        return (ssize_t)room;
    if (self->has_whole_output)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (self->has_whole_output && self->outgoing_trailers.count) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        if (nghttp2_submit_trailer(session, id, self->outgoing_trailers.items, self->outgoing_trailers.count) != 0)
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (ssize_t)size;
}

void http2_leg_write_frame(struct http2_leg *self, const uint8_t *frame_header, size_t length)
{
    stream_write(self->link->stream, (struct span){(const char *)frame_header, FRAME_HEADER_BYTES});
    stream_write(self->link->stream, span_first(buffer_view(&self->outgoing), length));
    buffer_consume(&self->outgoing, length);
    if (buffer_size(&self->outgoing))
        return;
    buffer_free(&self->outgoing);
    if (self->was_full)
        wake(self);
}

static void submit_head(struct http2_leg *self, const struct http_head *head)
{
    struct http2_link *link = self->link;
    if (!link)
        return;
    struct http2_list list = http2_list_head(head, stream_ssl(link->stream) != NULL, &self->leg.arena);
    nghttp2_data_provider provider = {.source.ptr = self, .read_callback = offer_frame};
    const nghttp2_data_provider *body = head->body == HTTP_BODY_NONE ? NULL : &provider;
    int result;
    if (!self->is_server) {
        self->answers_head = span_equal(head->method, SPAN("HEAD"));
        result = self->id = nghttp2_submit_request(link->session, NULL, list.items, list.count, body, self);
    } else if (head->status < 200) {
        result = nghttp2_submit_headers(link->session, NGHTTP2_FLAG_NONE, self->id, NULL, list.items, list.count, NULL);
    } else {
        result = nghttp2_submit_response(link->session, self->id, list.items, list.count, body);
    }
    if (result < 0)
        nghttp2_session_terminate_session(link->session, NGHTTP2_INTERNAL_ERROR);
    self->has_sent_head = !self->is_server || head->status >= 200;
    loop_run_soon(link->pump);
}

/* On an error's head curl ends its upload short of the length that it gave. For that nghttp2 resets the stream, and the
 * error's body would be lost. So such a head waits, to go out together with its body. */
static void send_head(struct leg *leg, const struct http_head *head)
{
    struct http2_leg *self = from_leg(leg);
    bool is_uploading = self->is_server && self->head.body == HTTP_BODY_SIZED && !self->has_whole_input;
    if (!is_uploading || head->status < 300 || head->body == HTTP_BODY_NONE) {
        submit_head(self, head);
        return;
    }
    self->withheld_head = memcpy(arena_alloc(&leg->arena, 1, sizeof *head), head, sizeof *head);
    self->withheld_head->fields = http_fields_copy(&head->fields, &leg->arena);
}

static void release_head(struct http2_leg *self)
{
    if (self->withheld_head)
        submit_head(self, self->withheld_head);
    self->withheld_head = NULL;
}

void http2_leg_receive_end(struct http2_leg *self)
{
    self->has_whole_input = self->link->has_answered = true;
    release_head(self);
    catch_up(self);
}

static void resume_output(struct http2_leg *self)
{
    if (!self->link)
        return;
    nghttp2_session_resume_data(self->link->session, self->id);
    loop_run_soon(self->link->pump);
}

static bool send_data(struct leg *leg, struct span bytes)
{
    struct http2_leg *self = from_leg(leg);
    if (self->link)
        buffer_append(&self->outgoing, bytes);
    resume_output(self);
    self->was_full |= buffer_size(&self->outgoing) >= FULL_BYTES;
    if (self->was_full)
        release_head(self);
    return !self->was_full;
}

static void send_end(struct leg *leg, const struct http_fields *trailers)
{
    struct http2_leg *self = from_leg(leg);
    self->outgoing_trailers = http2_list_trailers(trailers, &leg->arena);
    self->has_whole_output = true;
    release_head(self);
    resume_output(self);
}

static void set_paused(struct leg *leg, bool is_paused)
{
    struct http2_leg *self = from_leg(leg);
    if (self->is_paused && !is_paused)
        wake(self);
    self->is_paused = is_paused;
}

static void close_leg(struct leg *leg, UNUSED enum ending cut)
{
    struct http2_leg *self = from_leg(leg);
    self->is_owned = false;
    release_head(self);
    /* The rest of a request is read and dropped, since some clients take a reset for a failure of the response. */
    set_paused(leg, false);
    bool must_reset = self->is_server ? !self->has_sent_head : !self->has_whole_input || !self->has_whole_output;
    if (self->link && must_reset)
        nghttp2_submit_rst_stream(self->link->session, NGHTTP2_FLAG_NONE, self->id, NGHTTP2_CANCEL);
    resume_output(self);
    free_if_done(self);
}

static const struct leg_ops leg_ops = {send_head, send_data, send_end, set_paused, close_leg};

struct http2_leg *http2_leg_new(struct http2_link *link, int32_t id)
{
    struct http2_leg *self = memory_new(sizeof *self);
    self->leg = (struct leg){.ops = &leg_ops, .is_http2 = true};
    self->link = link;
    self->loop = link->loop;
    self->id = id;
    self->is_server = link->is_server;
    self->is_owned = true;
    LIST_INSERT_HEAD(&link->legs, self, in_link);
    link->leg_count++;
    return self;
}

struct leg *http2_leg_face(struct http2_leg *self)
{
    return &self->leg;
}
