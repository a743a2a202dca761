/* One HTTP/2 stream as a leg. Only the HTTP/2 connection uses this. */
#pragma once

#include <nghttp2/nghttp2.h>
#include <sys/queue.h>

#include "gateway/net/leg.h"

/* What the legs of one connection share. */
struct http2_link {
    nghttp2_session *session;
    struct stream *stream;
    struct loop *loop;
    struct event *pump; /* makes the session write what it has */
    LIST_HEAD(, http2_leg) legs;
    size_t leg_count;
    bool is_server;
    bool has_answered; /* an exchange has been completed on it */
};

/* A stream may run this far ahead of its reader, at first. */
enum { HTTP2_WINDOW_BYTES = 128 * 1024 };

/* It lives until both its owner and its stream are done with it. `id` is 0 for a request that is yet to be sent. */
struct http2_leg *http2_leg_new(struct http2_link *link, int32_t id);
struct leg *http2_leg_face(struct http2_leg *self);

/* What arrives on the stream. The first returns false if the peer goes on far past the limit on a head's size. */
MUST_USE bool http2_leg_receive_field(struct http2_leg *self, struct http_field field);
void http2_leg_reject_field(struct http2_leg *self);
void http2_leg_receive_list_end(struct http2_leg *self, bool is_last);
void http2_leg_receive_data(struct http2_leg *self, struct span bytes);
void http2_leg_receive_end(struct http2_leg *self);

/* Writes the DATA frame that the session has been promised. */
void http2_leg_write_frame(struct http2_leg *self, const uint8_t *frame_header, size_t length);

/* The stream is over: in good order if `failure` is NULL. */
void http2_leg_detach(struct http2_leg *self, const struct leg_failure *failure);
