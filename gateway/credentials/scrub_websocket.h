/* Masks secrets in the frames that a WebSocket server sends (RFC 6455, with no extension).
 *
 * A message in one frame stays one frame. One in several may be cut at other places, which section 5.4 allows. */
#pragma once

#include "base/error.h"
#include "gateway/credentials/scrub_stream.h"

/* All zeros is the start of a connection. */
struct scrub_websocket {
    struct buffer pending; /* a frame's head so far; for a control frame, its payload too */
    uint64_t payload_left; /* of the data frame that is passing */
    bool is_last_frame, is_in_message;
    uint8_t opcode; /* for the next data frame to go out */
    struct buffer out;
};

/* Takes all of `input`. The payloads pass through `stream`. `output` lasts until the next call. */
MUST_USE bool scrub_websocket_feed(struct scrub_websocket *socket, struct scrub_stream *stream, struct span input,
                                   struct span *output, struct error *error);

/* As `scrub_stream_flush`, with a frame around the bytes where they need one. */
struct span scrub_websocket_flush(struct scrub_websocket *socket, struct scrub_stream *stream);

bool scrub_websocket_is_between_frames(const struct scrub_websocket *socket);

void scrub_websocket_free(struct scrub_websocket *socket);
