/* Judges a request to a host of an AWS credential. */
#pragma once

#include "base/reason.h"
#include "gateway/credentials/sigv4_claim.h"
#include "rules/policy.h"

/* For a request that holds the credential's placeholder. Gives REASON_MALFORMED or REASON_OUT_OF_SCOPE and an error, or
 * else REASON_NONE and the claim. */
MUST_USE enum reason aws_examine(const struct kind_settings *settings, const struct http_head *request, uint64_t now_s,
                                 struct arena *arena, struct sigv4_claim *out, struct error *error);

/* Whether it posts a form from whose fields AWS would take a key: S3's browser upload, which no SDK signs in its head,
 * or a call to a query API that has no other key. */
bool aws_may_hold_key_in_body(const struct http_head *request, bool has_own_key);
