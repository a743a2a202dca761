/* The response that tells a client what was refused or what failed, why, and what would help. */
#pragma once

#include "gateway/proxy/judge.h"

struct refusal {
    struct http_head head;
    struct span body;
};

/* In the form that `request`, which may be NULL, asks for: gRPC, JSON, text or git's report. All of it lives in the
 * arena. `served_policy` is as in `struct proxy_start`. */
struct refusal refusal_make(const struct judgement *judgement, bool is_timeout, const char *served_policy,
                            const struct http_head *request, struct arena *arena);

/* For a request to the door that lacks the task's token. `malformed` is NULL unless it could not even be read. */
struct refusal refusal_make_for_stranger(const struct error *malformed, const struct http_head *request,
                                         struct arena *arena);
