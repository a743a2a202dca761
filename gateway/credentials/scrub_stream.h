/* Masks secrets in bytes that arrive in pieces.
 *
 * It holds back the end of an unfinished line, as far as a secret could reach, whatever those bytes are. Holding only
 * what looks like the start of a secret would let a workload time its guesses, one byte after another. */
#pragma once

#include "gateway/credentials/scrub.h"

/* Start from all zeros, with `patterns` and `hits` set. */
struct scrub_stream {
    const struct scrub_patterns *patterns;
    struct buffer *hits;  /* see `scrub_text` */
    struct buffer recent; /* the last bytes as they came, in which a secret could have begun */
    struct buffer held;   /* those of them that have not gone out, masked */
    struct buffer work;
    struct matches matches;
    uint64_t fed_bytes, reported_bytes;
};

enum scrub_boundary {
    SCRUB_MORE_FOLLOWS,
    SCRUB_MESSAGE_ENDS, /* nothing is held back */
    SCRUB_STREAM_ENDS,  /* nor is anything remembered */
};

/* The bytes that may go out, in two parts so that a clean input need not be copied. They last until the next call. */
struct scrubbed {
    struct span first, second;
};

struct scrubbed scrub_stream_feed(struct scrub_stream *stream, struct span input, enum scrub_boundary boundary);

/* Gives up the held bytes. If they prove to be the start of a secret, its rest is still masked. */
struct span scrub_stream_flush(struct scrub_stream *stream);

void scrub_stream_free(struct scrub_stream *stream);
