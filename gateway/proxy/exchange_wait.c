/* What a request may have to wait for before its verdict, and what a new policy does to one that is under way. */
#include "gateway/proxy/exchange.h"
#include "gateway/proxy/exchange_state.h"
#include "gateway/proxy/inquiry.h"

enum { HELD_MAX_BYTES = 64 << 10 };

static void on_ids_answered(void *owner, unsigned status, struct span body)
{
    struct exchange *exchange = owner;
    exchange->inquiry = NULL;
    github_ids_answer(&exchange->judgement.inspection.ids, status, body, &exchange->inside->arena);
    exchange_inspect(exchange);
}

void exchange_ask_about_ids(struct exchange *exchange)
{
    CLEANUP(buffer_free) struct buffer body = {0};
    github_ids_ask(&exchange->judgement.inspection.ids, &body);
    exchange->inquiry =
        inquiry_new(&exchange->proxy->loop, exchange->request, buffer_view(&body), on_ids_answered, exchange);
    exchange_start(exchange->client, exchange->inquiry)->is_inquiry = true;
}

bool exchange_is_held(struct exchange *exchange)
{
    bool awaits_share = share_is_awaited(exchange->judgement.charge.share);
    if (awaits_share && buffer_size(&exchange->upload.held) > HELD_MAX_BYTES)
        leg_set_paused(exchange->inside, true);
    return awaits_share || approval_is_awaited(&exchange->approval);
}

void exchange_review(struct passage *passage)
{
    struct exchange *exchange = CONTAINER_OF(passage, struct exchange, passage);
    const struct http_head *unsent = exchange->outside ? NULL : exchange->request;
    struct error error;
    enum reason reason;
    if (exchange->is_unjudged && !exchange_is_held(exchange)) {
        inquiry_cancel(&exchange->inquiry);
        exchange_decide(exchange);
    } else if (!exchange->judgement.attempt.reason &&
               (reason = judge_again(exchange->proxy, &exchange->judgement, unsent, &error))) {
        exchange_fail(exchange, reason, ENDING_RESET, &error);
    }
}
