/* Looks at the first request of an HTTP/2 connection, and keeps no state. `start` is all that the client has sent. */
#pragma once

#include "base/buffer.h"
#include "gateway/http/http1_reader.h"

/* Whether what `http1_sniff` takes for a request is HTTP/2's preface. */
bool http2_sniff(struct span start);

/* Gives HTTP1_MORE, HTTP1_HEAD or HTTP1_ERROR. `head` starts as all zeros, and gets the fields as they came. */
MUST_USE enum http1_event http2_peek(struct span start, struct http_head *head, struct arena *arena,
                                     struct error *error);

/* Appends all that a server would send to give that request this head, with no body. */
void http2_peek_answer(struct span start, const struct http_head *response, struct buffer *out);
