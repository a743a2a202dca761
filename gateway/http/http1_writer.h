/* Writes messages as HTTP/1.1. */
#pragma once

#include "base/buffer.h"
#include "gateway/http/message.h"

/* What the connection adds to a head. */
struct http1_framing {
    bool is_chunked;
    bool says_empty;      /* "Content-Length: 0" */
    bool says_close;      /* the connection ends after this exchange */
    bool says_keep_alive; /* for an HTTP/1.0 client, which assumes the opposite */
};

/* Writes a response if `head` has a status, else a request, whose target is absolute if it has a scheme. */
void http1_write_head(struct buffer *out, const struct http_head *head, struct http1_framing framing);

enum { HTTP1_CHUNK_START_BYTES = 20 };

/* The line before a chunk of `size` bytes, written into `space`. A line break must follow the chunk. */
struct span http1_chunk_start(size_t size, char space[static HTTP1_CHUNK_START_BYTES]);

void http1_write_last_chunk(struct buffer *out, const struct http_fields *trailers);
