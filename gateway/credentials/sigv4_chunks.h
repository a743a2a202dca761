/* Signs each chunk of an `aws-chunked` upload anew, and its trailers. The body keeps its length. */
#pragma once

#include "gateway/credentials/sigv4.h"

/* A signature stands before its chunk, so the chunk is held until it is whole. SDKs make them of 64 KiB to 1 MiB. */
enum { SIGV4_CHUNK_MAX_BYTES = 8 << 20 };

/* Start from all zeros, with `chain` as `sigv4_sign` left it. */
struct sigv4_chunks {
    struct sigv4_chain chain;
    struct buffer held;     /* the line or the chunk that is being read */
    size_t line_bytes;      /* of a chunk's first line, once that is whole */
    size_t data_bytes;      /* as that line says */
    bool is_past_last;      /* chunk, the empty one */
    struct buffer trailers; /* as they are signed */
};

/* Takes all of `input`, and appends what is ready to `out`. Once it has failed, only free it. */
MUST_USE bool sigv4_chunks_feed(struct sigv4_chunks *chunks, struct span input, struct buffer *out,
                                struct error *error);

/* Fails if the body was cut short. */
MUST_USE bool sigv4_chunks_end(const struct sigv4_chunks *chunks, struct error *error);

void sigv4_chunks_free(struct sigv4_chunks *chunks);
