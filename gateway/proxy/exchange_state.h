/* What the files of the request path share: exchange.c judges, exchange_forward.c relays, and exchange_end.c ends. */
#pragma once

#include "gateway/proxy/approval.h"
#include "gateway/proxy/judge_limits.h"
#include "gateway/proxy/keying.h"
#include "gateway/proxy/reply.h"

struct exchange {
    struct proxy *proxy;
    struct client *client; /* outlives the exchange until its response has begun */
    struct leg *inside, *outside;
    struct http_head *request;
    struct judgement judgement;
    struct account account;
    struct upload upload;
    struct passage passage;
    struct approval approval;
    struct keying keying;
    struct reply reply;
    bool is_unjudged;    /* the verdict waits: for a person, the keeper, the body */
    struct leg *inquiry; /* or for the answer to this */
    bool is_approved;    /* by a person, under an earlier policy */
    bool is_inquiry;     /* the gateway wrote the body, so no condition is about it */
};

/* Sends a request that is on record, and whose keys are at hand, and relays its response. */
void exchange_forward(struct keying *keying);

/* For when the client's leg has room again. */
void exchange_resume_response(void *owner);

/* Puts the server's address, if there is one yet, in the account. */
void exchange_note_server(struct exchange *exchange);

/* Pays for bytes that are about to pass, or else ends the exchange. */
MUST_USE bool exchange_spend(struct exchange *exchange, enum budget_kind kind, uint64_t bytes);

/* As a passage's `settle`. */
void exchange_settle(struct passage *passage);

/* Each of these frees the exchange, the first only if both messages are over. */
void exchange_finish_if_done(struct exchange *exchange);
void exchange_finish(struct exchange *exchange, enum ending cut, const char *error);
void exchange_refuse(struct exchange *exchange, bool is_timeout);

/* Ends an exchange that went wrong: with a response if there is still time for one, else by cutting it. */
void exchange_fail(struct exchange *exchange, enum reason reason, enum ending ending, const struct error *error);
