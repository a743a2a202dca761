/* Reads what a request says about its AWS Signature Version 4, in `Authorization` or in a presigned URL's query. */
#pragma once

#include "base/error.h"
#include "gateway/http/message.h"

enum sigv4_payload {
    SIGV4_PAYLOAD_DECLARED, /* the head says what stands for the body, which passes unchanged */
    SIGV4_PAYLOAD_HASHED,   /* the signature needs the hash of the whole body */
    SIGV4_PAYLOAD_CHUNKED,  /* the body is in chunks that are each signed */
};

/* The texts point into the request or the arena. */
struct sigv4_claim {
    struct span key_id, day, region, service;
    struct span scope; /* "DAY/REGION/SERVICE/aws4_request" */
    struct span time;  /* "20130524T000000Z" */
    uint64_t time_s;   /* since 1970 */
    struct span signed_headers;
    bool is_presigned;
    uint64_t expires_s; /* if presigned: how long after `time` the URL works */
    enum sigv4_payload payload;
    struct span payload_hash; /* empty if it is SIGV4_PAYLOAD_HASHED */
};

/* Fails for a request that lychgate cannot sign. No error quotes a value. */
MUST_USE bool sigv4_claim_read(const struct http_head *request, struct arena *arena, struct sigv4_claim *out,
                               struct error *error);

/* The key's id in an `Authorization` value of any of AWS's signature versions; empty for any other value. */
struct span sigv4_claim_key_id(struct span authorization);

/* S3 and its kin sign the path as it stands, and never the body of a presigned request. */
bool sigv4_claim_is_for_s3(const struct sigv4_claim *claim);
