/* Sends a leg's message on its HTTP/2 stream, as the peer's window lets it. */
#include "gateway/net/http2_leg_state.h"

enum { FULL_BYTES = 64 * 1024, FRAME_HEADER_BYTES = 9 };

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
        http2_leg_wake(self);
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
void http2_leg_send_head(struct leg *leg, const struct http_head *head)
{
    struct http2_leg *self = http2_leg_of(leg);
    bool is_uploading = self->is_server && self->head.body == HTTP_BODY_SIZED && !self->has_whole_input;
    if (!is_uploading || head->status < 300 || head->body == HTTP_BODY_NONE) {
        submit_head(self, head);
        return;
    }
    self->withheld_head = memcpy(arena_alloc(&leg->arena, 1, sizeof *head), head, sizeof *head);
    self->withheld_head->fields = http_fields_copy(&head->fields, &leg->arena);
}

void http2_leg_release_head(struct http2_leg *self)
{
    if (self->withheld_head)
        submit_head(self, self->withheld_head);
    self->withheld_head = NULL;
}

void http2_leg_resume_output(struct http2_leg *self)
{
    if (!self->link)
        return;
    nghttp2_session_resume_data(self->link->session, self->id);
    loop_run_soon(self->link->pump);
}

bool http2_leg_send_data(struct leg *leg, struct span bytes)
{
    struct http2_leg *self = http2_leg_of(leg);
    if (self->link)
        buffer_append(&self->outgoing, bytes);
    http2_leg_resume_output(self);
    self->was_full |= buffer_size(&self->outgoing) >= FULL_BYTES;
    if (self->was_full)
        http2_leg_release_head(self);
    return !self->was_full;
}

void http2_leg_send_end(struct leg *leg, const struct http_fields *trailers)
{
    struct http2_leg *self = http2_leg_of(leg);
    self->outgoing_trailers = http2_list_trailers(trailers, &leg->arena);
    self->has_whole_output = true;
    http2_leg_release_head(self);
    http2_leg_resume_output(self);
}
