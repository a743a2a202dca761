/* Holds a request that an `ask` rule matches, until a person approves or refuses it or two minutes have passed. */
#pragma once

#include "base/steering.h"
#include "gateway/proxy/judge.h"

/* Set the first four members, and zero the rest. */
struct approval {
    struct proxy *proxy;
    struct judgement *judgement;
    struct upload *upload;
    /* Comes from the loop. Unless the request is approved, the judgement is now a refusal. */
    void (*decided)(struct approval *approval);

    struct event *deadline; /* NULL unless it is held */
    uint64_t id;
    LIST_ENTRY(approval) in_proxy;
};

/* Holds the request if its judgement asks for that, and says whether it did. With too many held, it is refused. */
MUST_USE bool approval_hold(struct approval *approval);

/* Whether the request is held. Call it when more of the body has come, of which only so much is let in. */
MUST_USE bool approval_is_awaited(struct approval *approval);

/* For a request that ends. Harmless if it is not held. */
void approval_cancel(struct approval *approval);

/* Each carries out an order, and emits the members of the answer. */
MUST_USE bool approvals_decide(struct proxy *proxy, const struct steering_order *order, struct buffer *out,
                               struct error *error);
MUST_USE bool approvals_list(struct proxy *proxy, const struct steering_order *order, struct buffer *out,
                             struct error *error);
