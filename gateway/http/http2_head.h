/* Translates between the message form and HTTP/2's lists of fields (RFC 9113, section 8). */
#pragma once

#include <nghttp2/nghttp2.h>

#include "base/error.h"
#include "gateway/http/message.h"

/* Copy one field of a received list. nghttp2 has checked which pseudo-fields may stand where. */
MUST_USE bool http2_fields_add(struct http_fields *fields, struct arena *arena, struct http_field field,
                               struct error *error);
MUST_USE bool http2_head_add(struct http_head *head, struct arena *arena, struct http_field field, struct error *error);

/* Complete `head` once its list is over. `is_last` says that the stream ends with it. */
MUST_USE bool http2_finish_request(struct http_head *head, struct arena *arena, bool is_last, struct error *error);
MUST_USE bool http2_finish_response(struct http_head *head, bool answers_head, bool is_last, struct error *error);

/* Allocated in the arena. A head's list points into the head. nghttp2 turns the names to lower case as it copies them.
 */
struct http2_list {
    nghttp2_nv *items;
    size_t count;
};

struct http2_list http2_list_head(const struct http_head *head, bool is_tls, struct arena *arena);
struct http2_list http2_list_trailers(const struct http_fields *trailers, struct arena *arena);
