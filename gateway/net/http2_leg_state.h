/* What the two directions of an HTTP/2 leg share: http2_leg.c receives, and http2_leg_output.c sends. */
#pragma once

#include "gateway/http/http2_head.h"
#include "gateway/net/http2_leg.h"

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

static inline struct http2_leg *http2_leg_of(struct leg *leg)
{
    return CONTAINER_OF(leg, struct http2_leg, leg);
}

/* Has the owner given what waits for it, from the loop. */
void http2_leg_wake(struct http2_leg *self);

/* As in `struct leg_ops`. */
void http2_leg_send_head(struct leg *leg, const struct http_head *head);
bool http2_leg_send_data(struct leg *leg, struct span bytes);
void http2_leg_send_end(struct leg *leg, const struct http_fields *trailers);

/* Sends the head that was withheld, if there is one. */
void http2_leg_release_head(struct http2_leg *self);

/* Has the session ask for the leg's output again. */
void http2_leg_resume_output(struct http2_leg *self);
