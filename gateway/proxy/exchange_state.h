/* What the files of an exchange share. exchange.c is the path itself, exchange_wait.c has what holds a request up, and
 * exchange_end.c the ways in which it ends. */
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

/* The two steps that a wait can lead back to. Like any step, they may end the exchange. */
void exchange_decide(struct exchange *exchange);
void exchange_inspect(struct exchange *exchange);

/* Whether the request is allowed but for a person's word, or the keeper's on shared limits. Meanwhile, only so much of
 * its body is let in. */
MUST_USE bool exchange_is_held(struct exchange *exchange);

/* Asks GitHub about the ids in the body, and inspects it again when the answer is there. */
void exchange_ask_about_ids(struct exchange *exchange);

/* As a passage's `review` and `settle`. */
void exchange_review(struct passage *passage);
void exchange_settle(struct passage *passage);

/* Puts the server's address, if there is one yet, in the account. */
void exchange_note_server(struct exchange *exchange);

/* Pays for bytes that are about to pass, or else ends the exchange. */
MUST_USE bool exchange_spend(struct exchange *exchange, enum budget_kind kind, uint64_t bytes);

/* Pays for the response's tokens, if they are counted. Only the first call counts. */
void exchange_count_tokens(struct exchange *exchange);

/* Writes the closing record, closes both legs and frees the exchange. `error` may be NULL. */
void exchange_finish(struct exchange *exchange, enum ending cut, const char *error);

/* These answer with the judgement's refusal, and finish. The second may first let the rest of the request in. */
void exchange_refuse(struct exchange *exchange, bool is_timeout);
void exchange_refuse_when_heard(struct exchange *exchange);

/* Finishes an exchange that went wrong: with a response if there is still time for one, else by cutting it. */
void exchange_fail(struct exchange *exchange, enum reason reason, enum ending ending, const struct error *error);

/* The `failed` callbacks of the two legs and of the keying. Each finishes the exchange. */
void exchange_on_client_failed(void *owner, const struct leg_failure *failure);
void exchange_on_server_failed(void *owner, const struct leg_failure *failure);
void exchange_on_keying_failed(struct keying *keying, enum reason reason, const struct error *error);
