/* Signs a request anew with a real AWS key, by Signature Version 4. */
#pragma once

#include "base/buffer.h"
#include "base/lease.h"
#include "gateway/credentials/sigv4_claim.h"

enum { SIGV4_HASH_BYTES = 32, SIGV4_HEX_BYTES = 2 * SIGV4_HASH_BYTES };

/* Each signature of a request covers the one before it. This holds a key, so wipe it. */
struct sigv4_chain {
    uint8_t key[SIGV4_HASH_BYTES];
    struct span time, scope; /* the claim's */
    char last[SIGV4_HEX_BYTES];
};

/* Puts the key's id, its session token and the signature in the place of the workload's. Call it after every other
 * change to the head. `body` is read only for SIGV4_PAYLOAD_HASHED, and `now_s` only for a presigned request. */
void sigv4_sign(const struct sigv4_claim *claim, const struct lease *key, struct span body, uint64_t now_s,
                struct http_head *request, struct arena *arena, struct sigv4_chain *out);

/* These give the next signature, in hex, as a view of `chain->last`. Each trailer is spelled "name:value\n". */
struct span sigv4_sign_chunk(struct sigv4_chain *chain, struct span data);
struct span sigv4_sign_trailers(struct sigv4_chain *chain, struct span trailers);

void sigv4_chain_wipe(struct sigv4_chain *chain);
