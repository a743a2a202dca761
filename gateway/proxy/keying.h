/* Takes an allowed request through what some credentials need before it leaves: a fresh lease, and a signature. */
#pragma once

#include "gateway/proxy/judge.h"

/* Set the first five members, and zero the rest. */
struct keying {
    struct proxy *proxy;
    const struct judgement *judgement;
    struct upload *upload;
    void (*ready)(struct keying *keying);
    void (*failed)(struct keying *keying, enum reason reason, const struct error *error);

    struct lease_waiter waiter;
    struct chunk_leg *chunk_leg;
};

/* Calls `ready` or `failed`, at once if it can. Until then, call it again whenever more of the request has come. */
void keying_advance(struct keying *keying, struct http_head *request);

/* After `ready` and every other change to the head: signs it, if it needs that. */
void keying_sign(struct keying *keying, struct http_head *request);

/* The leg to release the upload to: `server`, or one before it that signs the body's chunks. */
struct leg *keying_body_leg(struct keying *keying, struct leg *server);

void keying_free(struct keying *keying);
