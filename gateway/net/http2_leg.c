#include "gateway/net/http2_leg.h"

#include <stdlib.h>

#include "base/memory.h"
#include "gateway/http/syntax.h"
#include "gateway/net/http2_leg_state.h"

enum {
    WIDE_WINDOW_BYTES = 4 * 1024 * 1024,
    MAX_WIDE_WINDOWS = 4,
    HEAD_FLOOD_BYTES = 4 * HTTP_MAX_HEAD_BYTES,
};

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

void http2_leg_wake(struct http2_leg *self)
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
        return self->list_bytes <= HEAD_FLOOD_BYTES;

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

void http2_leg_receive_end(struct http2_leg *self)
{
    self->has_whole_input = self->link->has_answered = true;
    http2_leg_release_head(self);
    catch_up(self);
}

static void set_paused(struct leg *leg, bool is_paused)
{
    struct http2_leg *self = http2_leg_of(leg);
    if (self->is_paused && !is_paused)
        http2_leg_wake(self);
    self->is_paused = is_paused;
}

static void close_leg(struct leg *leg, UNUSED enum ending cut)
{
    struct http2_leg *self = http2_leg_of(leg);
    self->is_owned = false;
    http2_leg_release_head(self);
    /* The rest of a request is read and dropped, since some clients take a reset for a failure of the response. */
    set_paused(leg, false);
    bool must_reset = self->is_server ? !self->has_sent_head : !self->has_whole_input || !self->has_whole_output;
    if (self->link && must_reset)
        nghttp2_submit_rst_stream(self->link->session, NGHTTP2_FLAG_NONE, self->id, NGHTTP2_CANCEL);
    http2_leg_resume_output(self);
    free_if_done(self);
}

static const struct leg_ops leg_ops = {http2_leg_send_head, http2_leg_send_data, http2_leg_send_end, set_paused,
                                       close_leg};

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
