/* Sends a token request and waits for the answer. It is for a worker: it blocks, and frees nothing. */
#pragma once

#include "base/upstream.h"
#include "gateway/credentials/grant.h"
#include "gateway/credentials/token_request.h"

/* Sets the status, the date and the body of `out`. A redirect is an answer like any other, and is not followed. */
MUST_USE bool token_fetch(const struct token_request *request, const struct upstream_names *names,
                          const struct upstream_access *access, struct arena *arena, struct grant_answer *out,
                          struct error *error);
