/* Sends one of the keeper's own requests and waits for the answer. It blocks, so it is for a copy of the keeper. */
#pragma once

#include "gateway/net/pool.h"
#include "rules/service_url.h"

struct post {
    const struct service_url *url;
    const struct http_head *head;
    struct span body;
    int limit_s;
};

/* It lives in the arena. */
struct post_answer {
    unsigned status; /* also after a failure; 0 if no head came */
    struct span date, body;
};

/* A redirect is an answer like any other, and is not followed. */
MUST_USE bool post_and_wait(struct loop *loop, struct pool *pool, const struct post *post, struct arena *arena,
                            struct post_answer *out, struct error *error);
