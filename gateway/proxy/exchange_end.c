/* Ends an exchange, well or badly, and settles what it has used. */
#include "gateway/proxy/exchange_state.h"

#include <stdlib.h>

#include "gateway/proxy/door.h"
#include "gateway/proxy/inquiry.h"
#include "gateway/proxy/refusal.h"

void exchange_count_tokens(struct exchange *exchange)
{
    struct account *account = &exchange->account;
    if (!exchange->reply.usage || !exchange->outside->address)
        return;
    account->tokens = usage_tokens(exchange->reply.usage, account->sent_bytes, exchange->reply.is_read_out);
    usage_free(&exchange->reply.usage);
    UNUSED bool has_room =
        charge_spend(&exchange->judgement.charge, BUDGET_TOKENS, account->tokens, &(struct limit_hit){0});
}

void exchange_settle(struct passage *passage)
{
    exchange_count_tokens(CONTAINER_OF(passage, struct exchange, passage));
}

/* A body that never had a connection went nowhere. */
void exchange_note_server(struct exchange *exchange)
{
    const struct address *address = exchange->outside ? exchange->outside->address : NULL;
    exchange->account.has_address = address != NULL;
    if (address)
        exchange->account.address = *address;
    else
        exchange->account.sent_bytes = 0;
}

void exchange_finish(struct exchange *exchange, enum ending cut, const char *error)
{
    exchange_note_server(exchange);
    exchange_count_tokens(exchange);
    passage_close(&exchange->passage);
    approval_cancel(&exchange->approval);
    inquiry_cancel(&exchange->inquiry);
    charge_close(&exchange->judgement.charge);
    keying_free(&exchange->keying);
    upload_free(&exchange->upload);
    reply_free(&exchange->reply);
    journal_close(&exchange->proxy->journal, &exchange->account, error);
    leg_close(&exchange->outside, ENDING_RESET);
    leg_close(&exchange->inside, cut);
    free(exchange);
}

void exchange_refuse(struct exchange *exchange, bool is_timeout)
{
    const struct judgement *judgement = &exchange->judgement;
    struct refusal refusal = refusal_make(judgement, is_timeout, exchange->proxy->served_policy, exchange->request,
                                          &exchange->inside->arena);
    leg_send_head(exchange->inside, &refusal.head);
    leg_send_data(exchange->inside, refusal.body);
    leg_send_end(exchange->inside, NULL);
    exchange->account.status = refusal.head.status;
    exchange_finish(exchange, ENDING_CLEAN, judgement->attempt.detail.ptr);
}

void exchange_fail(struct exchange *exchange, enum reason reason, enum ending ending, const struct error *error)
{
    struct attempt *attempt = &exchange->judgement.attempt;
    attempt->reason = reason;
    attempt->detail = span_view_string(error->cause);
    attempt->of = exchange->account.is_open ? &exchange->account : NULL;
    exchange->judgement.fix = error->fix;
    if (exchange->reply.has_begun ? reason == REASON_BUDGET : reason != REASON_UPSTREAM_ERROR)
        journal_attempt(&exchange->proxy->journal, attempt);
    if (exchange->reply.has_begun)
        exchange_finish(exchange, ending, exchange->reply.has_ended ? NULL : error->cause);
    else
        exchange_refuse(exchange, ending == ENDING_TIMEOUT);
}

bool exchange_spend(struct exchange *exchange, enum budget_kind kind, uint64_t bytes)
{
    struct limit_hit hit;
    if (!exchange->judgement.charge.count || charge_spend(&exchange->judgement.charge, kind, bytes, &hit))
        return true;
    judge_blame_limit(&hit, &exchange->judgement);
    exchange_fail(exchange, hit.reason, ENDING_RESET, &hit.error);
    return false;
}

/* git reads no answer until it has sent its whole pack, so that is let in and dropped. */
void exchange_refuse_when_heard(struct exchange *exchange)
{
    if (!exchange->judgement.inspection.push.wants_report || exchange->upload.has_ended) {
        exchange_refuse(exchange, false);
        return;
    }
    upload_free(&exchange->upload);
    leg_set_paused(exchange->inside, false);
}

void exchange_on_keying_failed(struct keying *keying, enum reason reason, const struct error *error)
{
    struct exchange *exchange = CONTAINER_OF(keying, struct exchange, keying);
    if (!exchange->outside)
        charge_refund(&exchange->judgement.charge);
    exchange_fail(exchange, reason, ENDING_RESET, error);
}

void exchange_on_client_failed(void *owner, const struct leg_failure *failure)
{
    struct exchange *exchange = owner;
    struct attempt *attempt = &exchange->judgement.attempt;
    door_hide_token(exchange->proxy->door, failure->head);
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

void exchange_on_server_failed(void *owner, const struct leg_failure *failure)
{
    struct exchange *exchange = owner;
    bool is_private = failure->fault == LEG_PRIVATE_ADDRESS;
    if (is_private)
        charge_refund(&exchange->judgement.charge);
    enum ending cut = reply_cut(&exchange->reply, failure->ending);
    exchange_fail(exchange, is_private ? REASON_PRIVATE_ADDRESS : REASON_UPSTREAM_ERROR, cut, failure->error);
}
