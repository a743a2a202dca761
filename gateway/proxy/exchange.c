#include "gateway/proxy/exchange.h"

#include "base/memory.h"
#include "gateway/proxy/door.h"
#include "gateway/proxy/exchange_state.h"
#include "gateway/proxy/inquiry.h"
#include "gateway/proxy/overrides.h"
#include "gateway/proxy/token.h"

enum { HELD_MAX_BYTES = 64 << 10 };

/* git reads no answer until it has sent its whole pack, so that is let in and dropped. */
static void refuse_when_heard(struct exchange *exchange)
{
    if (!exchange->judgement.inspection.push.wants_report || exchange->upload.has_ended) {
        exchange_refuse(exchange, false);
        return;
    }
    upload_free(&exchange->upload);
    leg_set_paused(exchange->inside, false);
}

static void try_verdict(struct exchange *exchange);
static struct exchange *exchange_new(struct client *client, struct leg *leg);

static void on_ids_answered(void *owner, unsigned status, struct span body)
{
    struct exchange *exchange = owner;
    exchange->inquiry = NULL;
    github_ids_answer(&exchange->judgement.inspection.ids, status, body, &exchange->inside->arena);
    try_verdict(exchange);
}

static void ask_about_ids(struct exchange *exchange)
{
    CLEANUP(buffer_free) struct buffer body = {0};
    github_ids_ask(&exchange->judgement.inspection.ids, &body);
    exchange->inquiry =
        inquiry_new(&exchange->proxy->loop, exchange->request, buffer_view(&body), on_ids_answered, exchange);
    exchange_new(exchange->client, exchange->inquiry)->is_inquiry = true;
}

static void record(struct exchange *exchange)
{
    struct proxy *proxy = exchange->proxy;
    exchange->is_unjudged = false;
    uint64_t seq = journal_attempt(&proxy->journal, &exchange->judgement.attempt);
    if (exchange->judgement.attempt.reason) {
        refuse_when_heard(exchange);
        return;
    }
    journal_open(&proxy->journal, &exchange->account, seq, &exchange->client->account);
    keying_advance(&exchange->keying, exchange->request);
}

static void on_share(void *context, const struct limit_hit *hit)
{
    struct exchange *exchange = context;
    if (hit) {
        charge_refund(&exchange->judgement.charge);
        judge_deny_by_limit(hit, &exchange->inside->arena, &exchange->judgement);
    }
    leg_set_paused(exchange->inside, exchange->upload.is_stalled);
    record(exchange);
}

static void conclude(struct exchange *exchange)
{
    struct charge *charge = &exchange->judgement.charge;
    judge_charge(exchange->proxy, exchange->request, &exchange->upload, &exchange->judgement);
    exchange->is_unjudged = charge->share && charge->is_admitted;
    if (exchange->is_unjudged)
        share_ask(charge->share, charge->upload_bytes, on_share, exchange);
    else
        record(exchange);
}

/* Whether the request is allowed but for a person's word, or the keeper's on shared limits. */
static bool is_held(struct exchange *exchange)
{
    bool awaits_share = share_is_awaited(exchange->judgement.charge.share);
    if (awaits_share && buffer_size(&exchange->upload.held) > HELD_MAX_BYTES)
        leg_set_paused(exchange->inside, true);
    return awaits_share || approval_is_awaited(&exchange->approval);
}

/* Goes on with a request as soon as enough of it has come for a verdict. */
static void try_verdict(struct exchange *exchange)
{
    if (exchange->is_unjudged && is_held(exchange))
        return;
    struct judgement *judgement = &exchange->judgement;
    struct upload *upload = &exchange->upload;
    bool is_whole = upload->has_ended || exchange->request->body == HTTP_BODY_NONE;
    enum inspect_status status =
        exchange->is_inquiry ? INSPECT_MET : judge_body(judgement, buffer_view(&upload->held), is_whole);
    exchange->is_unjudged = status == INSPECT_MORE || status == INSPECT_IDS;
    if (status == INSPECT_MORE)
        upload_invite(upload, exchange->request);
    if (status == INSPECT_IDS)
        ask_about_ids(exchange);
    exchange->is_unjudged = exchange->is_unjudged || (!exchange->is_approved && approval_hold(&exchange->approval));
    if (!exchange->is_unjudged)
        conclude(exchange);
}

static void hide_token(const struct exchange *exchange, const struct http_head *head)
{
    if (exchange->proxy->door && head)
        token_mask(exchange->proxy->door->token, head);
}

static void on_request_head(void *owner, struct http_head *request)
{
    struct exchange *exchange = owner;
    exchange->request = request;
    hide_token(exchange, request);
    passage_open(exchange->proxy, &exchange->passage);
    judge_request(exchange->client, request, &exchange->inside->arena, &exchange->judgement);
    if (exchange->is_inquiry && !exchange->judgement.attempt.reason)
        exchange->judgement.attempt.detail = SPAN("lychgate's own lookup of another request's ids");
    try_verdict(exchange);
}

/* A policy that has come in the meantime may have other conditions and limits. */
static void on_decided(struct approval *approval)
{
    struct exchange *exchange = CONTAINER_OF(approval, struct exchange, approval);
    exchange->is_approved = !exchange->judgement.attempt.reason && exchange->passage.policy != exchange->proxy->policy;
    if (exchange->is_approved)
        on_request_head(exchange, exchange->request);
    else
        conclude(exchange);
}

static void review(struct passage *passage)
{
    struct exchange *exchange = CONTAINER_OF(passage, struct exchange, passage);
    const struct http_head *unsent = exchange->outside ? NULL : exchange->request;
    struct error error;
    enum reason reason;
    if (exchange->is_unjudged && !is_held(exchange)) {
        inquiry_cancel(&exchange->inquiry);
        on_request_head(exchange, exchange->request);
    } else if (!exchange->judgement.attempt.reason &&
               (reason = judge_again(exchange->proxy, &exchange->judgement, unsent, &error))) {
        exchange_fail(exchange, reason, ENDING_RESET, &error);
    }
}

static void on_request_data(void *owner, struct span bytes)
{
    struct exchange *exchange = owner;
    if (exchange->judgement.attempt.reason || !exchange_spend(exchange, BUDGET_UPLOAD, bytes.len))
        return;
    upload_data(&exchange->upload, bytes);
    if (exchange->is_unjudged)
        try_verdict(exchange);
    else if (!exchange->outside)
        keying_advance(&exchange->keying, exchange->request);
}

static void on_request_end(void *owner, struct http_fields *trailers)
{
    struct exchange *exchange = owner;
    if (exchange->judgement.attempt.reason) {
        exchange_refuse(exchange, false);
        return;
    }
    if (trailers->count) {
        hide_token(exchange, &(struct http_head){.fields = *trailers});
        overrides_drop(trailers, true);
        keyring_clean_trailers(exchange->proxy->keyring, &exchange->judgement.verdict, trailers);
        if (!exchange_spend(exchange, BUDGET_UPLOAD, judge_weigh_fields(trailers)))
            return;
    }
    upload_end(&exchange->upload, trailers);
    if (exchange->is_unjudged)
        try_verdict(exchange);
    else if (!exchange->outside)
        keying_advance(&exchange->keying, exchange->request);
    else
        exchange_finish_if_done(exchange);
}

static void on_keying_failed(struct keying *keying, enum reason reason, const struct error *error)
{
    struct exchange *exchange = CONTAINER_OF(keying, struct exchange, keying);
    if (!exchange->outside)
        charge_refund(&exchange->judgement.charge);
    exchange_fail(exchange, reason, ENDING_RESET, error);
}

static void on_client_failed(void *owner, const struct leg_failure *failure)
{
    struct exchange *exchange = owner;
    struct attempt *attempt = &exchange->judgement.attempt;
    hide_token(exchange, failure->head);
    if (!exchange->request)
        judge_describe(exchange->client, failure->head, &exchange->judgement);
    if (failure->fault != LEG_MALFORMED || attempt->reason) {
        struct error error = *failure->error;
        error_wrap(&error, "the client left");
        if (exchange->is_unjudged || !exchange->request) {
            attempt->reason = approval_is_awaited(&exchange->approval) ? REASON_NOT_APPROVED : REASON_MALFORMED;
            attempt->detail = SPAN("the client left before the request could be judged");
            journal_attempt(&exchange->proxy->journal, attempt);
        }
        exchange_finish(exchange, ENDING_RESET, exchange->reply.has_ended ? NULL : error.cause);
        return;
    }
    exchange_fail(exchange, REASON_MALFORMED, ENDING_RESET, failure->error);
}

static const struct leg_listener client_listener = {on_request_head, on_request_data, on_request_end,
                                                    exchange_resume_response, on_client_failed};

static struct exchange *exchange_new(struct client *client, struct leg *leg)
{
    struct exchange *exchange = memory_resize(NULL, 1, sizeof *exchange);
    *exchange = (struct exchange){
        .proxy = client->proxy, .client = client, .inside = leg, .passage = {review, exchange_settle}};
    exchange->approval =
        (struct approval){client->proxy, &exchange->judgement, &exchange->upload, .decided = on_decided};
    exchange->upload = (struct upload){&client->proxy->uploads, leg, .account = &exchange->account};
    exchange->keying = (struct keying){client->proxy, &exchange->judgement, &exchange->upload, exchange_forward,
                                       .failed = on_keying_failed};
    leg_listen(leg, &client_listener, exchange);
    return exchange;
}

void exchange_start(struct client *client, struct leg *leg)
{
    exchange_new(client, leg);
}
