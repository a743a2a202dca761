/* The checks on a message that are the same in every HTTP version (RFC 9110). */
#pragma once

#include "base/error.h"
#include "gateway/http/message.h"

bool http_is_token(struct span text);

/* No control but the tab. */
bool http_is_field_value(struct span text);

/* Checks a field and adds it, within HTTP_MAX_FIELDS. The text is borrowed. */
MUST_USE bool http_fields_accept(struct http_fields *fields, struct arena *arena, struct http_field field,
                                 struct error *error);

/* Checks the method, the target and that there is one `Host`. */
MUST_USE bool http_check_request(const struct http_head *head, struct error *error);

/* Sets `body` and `body_bytes` from `Content-Length`, and leaves them alone if there is none. */
MUST_USE bool http_read_length(struct http_head *head, struct error *error);

/* Whether a response has no body, whatever its fields say. */
bool http_response_is_bodiless(unsigned status, bool answers_head);

/* Removes the fields that concern one connection only. */
void http_drop_hop_fields(struct http_fields *fields);

/* Removes the fields that frame or route a message, which have no place after its body. */
void http_clean_trailers(struct http_fields *trailers);

/* Whether sending the request twice does no more than sending it once. */
bool http_method_is_idempotent(struct span method);

/* Whether RFC 9110 gives a body no meaning with this method. */
bool http_method_expects_no_body(struct span method);
