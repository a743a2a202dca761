/* Reads HTTP/1.1 messages (RFC 9112) strictly: whatever two parsers could read in two ways is an error. */
#pragma once

#include "base/error.h"
#include "gateway/http/message.h"

enum http1_event {
    HTTP1_MORE,  /* what is left of the input is not enough */
    HTTP1_HEAD,  /* `head` is set. After an interim response, another head follows */
    HTTP1_DATA,  /* `data` is set, and points into the input */
    HTTP1_END,   /* `trailers` is set, and the message is over */
    HTTP1_ERROR, /* `head` holds what was read so far */
};

/* Reads one message. Start from all zeros but for the first three members. */
struct http1_reader {
    struct arena *arena; /* gets the head and the trailers */
    bool is_response;
    bool answers_head; /* the response is to a HEAD request */

    struct http_head head;
    struct span data;
    struct http_fields trailers;
    bool is_http10;
    bool keeps_alive; /* the sender lets another message follow */

    enum http1_part {
        HTTP1_IN_HEAD,
        HTTP1_IN_BODY,
        HTTP1_IN_CHUNK_SIZE,
        HTTP1_IN_CHUNK,
        HTTP1_IN_TRAILERS,
        HTTP1_IN_REST, /* all that comes until the connection ends */
    } part;
    uint64_t remaining_bytes;
    size_t searched_bytes;
};

/* Takes one event's bytes off the front of `input`. What it leaves must be offered again, with more after it. */
MUST_USE enum http1_event http1_read(struct http1_reader *reader, struct span *input, struct error *error);

enum http1_likeness { HTTP1_UNLIKE, HTTP1_UNSURE, HTTP1_LIKE };

/* Whether a connection's first bytes are the start of a request. HTTP/2's preface looks like one too. */
enum http1_likeness http1_sniff(struct span start);
