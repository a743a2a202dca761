/* Drives a response filter that knows one secret, as the proxy does. */
#pragma once

#include "gateway/credentials/response_filter.h"
#include "tests/fuzz/fuzz.h"

#define SECRET "sk-T0p/s3cr+t&k3y=?>~9f8e7d"

/* Appends what the filter lets out, and says whether the body ended in good order. */
bool filter_body(struct http_head head, struct pieces body, struct buffer *out);

/* Requires that `masked` is `plain` with stars in some places, among them all those at which it has the secret. */
void require_masked(struct span plain, struct span masked);
