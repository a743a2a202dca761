/* Each step calls the next, at once or from the callback that it has waited for. */
#include "gateway/proxy/exchange.h"

#include "base/memory.h"
#include "gateway/http/coding.h"
#include "gateway/net/fetch.h"
#include "gateway/proxy/door.h"
#include "gateway/proxy/exchange_state.h"
#include "gateway/proxy/overrides.h"

static void limit(struct exchange *exchange);
static void on_share(void *context, const struct limit_hit *hit);
static void record(struct exchange *exchange);
static void dial(struct exchange *exchange, const struct scrub_patterns *secrets);
static void after_reply(struct exchange *exchange, bool is_good, const struct error *error);
static void finish_if_done(struct exchange *exchange);
static const struct leg_listener server_listener;

/* 1. Parse. The client's leg has done that, and gives one form of message whatever its protocol. */
static void on_request_head(void *owner, struct http_head *request)
{
    struct exchange *exchange = owner;
    exchange->request = request;
    door_hide_token(exchange->proxy->door, request);
    exchange_decide(exchange);
}

/* 2. Decide, by the names, the rules and the keys. A refusal only passes through the next two steps. */
void exchange_decide(struct exchange *exchange)
{
    passage_open(exchange->proxy, &exchange->passage);
    judge_request(exchange->client, exchange->request, &exchange->inside->arena, &exchange->judgement);
    if (exchange->is_inquiry && !exchange->judgement.attempt.reason)
        exchange->judgement.attempt.detail = SPAN("lychgate's own lookup of another request's ids");
    exchange_inspect(exchange);
}

/* 3. Inspect as much of the body as the rules' conditions need, and wait for a person if a rule asks for one. */
void exchange_inspect(struct exchange *exchange)
{
    if (exchange->is_unjudged && exchange_is_held(exchange))
        return;
    struct upload *upload = &exchange->upload;
    bool is_whole = upload->has_ended || exchange->request->body == HTTP_BODY_NONE;
    enum inspect_status status =
        exchange->is_inquiry ? INSPECT_MET : judge_body(&exchange->judgement, buffer_view(&upload->held), is_whole);
    if (status == INSPECT_MORE)
        upload_invite(upload, exchange->request);
    if (status == INSPECT_IDS)
        exchange_ask_about_ids(exchange);
    exchange->is_unjudged = status == INSPECT_MORE || status == INSPECT_IDS ||
                            (!exchange->is_approved && approval_hold(&exchange->approval));
    if (!exchange->is_unjudged)
        limit(exchange);
}

/* A policy that has come in the meantime may have other conditions and limits. */
static void on_person_decided(struct approval *approval)
{
    struct exchange *exchange = CONTAINER_OF(approval, struct exchange, approval);
    exchange->is_approved = !exchange->judgement.attempt.reason && exchange->passage.policy != exchange->proxy->policy;
    (exchange->is_approved ? exchange_decide : limit)(exchange);
}

/* 4. Limit: charge the task's own rates and budgets, and then those that the keeper holds for all tasks. */
static void limit(struct exchange *exchange)
{
    struct charge *charge = &exchange->judgement.charge;
    judge_charge(exchange->proxy, exchange->request, &exchange->upload, &exchange->judgement);
    exchange->is_unjudged = charge->share && charge->is_admitted;
    if (exchange->is_unjudged)
        share_ask(charge->share, charge->upload_bytes, on_share, exchange);
    else
        record(exchange);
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

/* 5. Record the verdict. That comes before the keys, since renewing one is already traffic that the request causes. */
static void record(struct exchange *exchange)
{
    struct journal *journal = &exchange->proxy->journal;
    exchange->is_unjudged = false;
    uint64_t seq = journal_attempt(journal, &exchange->judgement.attempt);
    if (exchange->judgement.attempt.reason) {
        exchange_refuse_when_heard(exchange);
        return;
    }
    journal_open(journal, &exchange->account, seq, &exchange->client->account);
    keying_advance(&exchange->keying, exchange->request);
}

/* 6. Inject the keys, which `keying_advance` has found fresh. A signature covers every other change. */
static void inject(struct keying *keying)
{
    struct exchange *exchange = CONTAINER_OF(keying, struct exchange, keying);
    const struct keyring *keyring = exchange->proxy->keyring;
    struct http_head *request = exchange->request;
    struct arena *arena = &exchange->inside->arena;
    const struct scrub_patterns *secrets = keyring_patterns(keyring, &exchange->judgement.verdict);

    request->scheme = request->authority = SPAN("");
    overrides_drop(&request->fields, false);
    keyring_inject(keyring, &exchange->judgement.verdict, request, arena);
    if (secrets)
        response_filter_prepare(request, arena);
    else if (exchange->judgement.charge.counts_tokens)
        coding_narrow_offer(&request->fields, arena);
    keying_sign(keying, request);
    dial(exchange, secrets);
}

/* 7. Dial, unless the pool has a connection. The server's leg takes the request at once, and holds it until then. */
static void dial(struct exchange *exchange, const struct scrub_patterns *secrets)
{
    struct proxy *proxy = exchange->proxy;
    struct origin origin =
        client_origin(exchange->client, exchange->request, exchange->inside->is_http2, exchange->judgement.credentials);
    exchange->outside = fetch_start(proxy->pool, &origin, exchange->request, &server_listener, exchange);
    reply_init(&exchange->reply, proxy, exchange->outside, exchange->inside, &exchange->account, secrets);
    exchange->reply.host = secrets ? arena_copy(&exchange->inside->arena, host_view(&origin.host)) : SPAN("");
    exchange->reply.base = exchange->client->base;
    exchange->reply.usage = exchange->judgement.charge.counts_tokens ? usage_new() : NULL;
    upload_release(&exchange->upload, keying_body_leg(&exchange->keying, exchange->outside));
}

/* 8. Relay the body. What comes before there is a server's leg is held, and may let an earlier step go on. */
static void on_request_data(void *owner, struct span bytes)
{
    struct exchange *exchange = owner;
    if (exchange->judgement.attempt.reason || !exchange_spend(exchange, BUDGET_UPLOAD, bytes.len))
        return;
    upload_data(&exchange->upload, bytes);
    if (exchange->is_unjudged)
        exchange_inspect(exchange);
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
        door_hide_token(exchange->proxy->door, &(struct http_head){.fields = *trailers});
        overrides_drop(trailers, true);
        keyring_clean_trailers(exchange->proxy->keyring, &exchange->judgement.verdict, trailers);
        if (!exchange_spend(exchange, BUDGET_UPLOAD, judge_weigh_fields(trailers)))
            return;
    }
    upload_end(&exchange->upload, trailers);
    if (exchange->is_unjudged)
        exchange_inspect(exchange);
    else if (!exchange->outside)
        keying_advance(&exchange->keying, exchange->request);
    else
        finish_if_done(exchange);
}

static void on_server_drained(void *owner)
{
    struct exchange *exchange = owner;
    upload_resume(&exchange->upload);
    finish_if_done(exchange);
}

/* 9. Scrub the response, which `reply` does as it relays it. */
static void on_response_head(void *owner, struct http_head *head)
{
    struct exchange *exchange = owner;
    struct error error;
    exchange_note_server(exchange);
    /* A body that is bound to be cut spends the budget now, while the client can still be told why. */
    uint64_t stated_bytes = head->body == HTTP_BODY_SIZED ? head->body_bytes : 0;
    if (!charge_has_room(&exchange->judgement.charge, BUDGET_DOWNLOAD, stated_bytes) &&
        !exchange_spend(exchange, BUDGET_DOWNLOAD, stated_bytes))
        return;
    after_reply(exchange, reply_head(&exchange->reply, head, &error), &error);
}

static void on_response_data(void *owner, struct span bytes)
{
    struct exchange *exchange = owner;
    struct error error;
    if (!exchange_spend(exchange, BUDGET_DOWNLOAD, bytes.len))
        return;
    exchange->account.received_bytes += bytes.len;
    after_reply(exchange, reply_data(&exchange->reply, bytes, &error), &error);
}

static void on_response_end(void *owner, struct http_fields *trailers)
{
    struct exchange *exchange = owner;
    struct error error;
    after_reply(exchange, reply_end(&exchange->reply, trailers, &error), &error);
}

static void on_client_drained(void *owner)
{
    struct exchange *exchange = owner;
    struct error error;
    if (exchange->outside)
        after_reply(exchange, reply_resume(&exchange->reply, &error), &error);
}

static void after_reply(struct exchange *exchange, bool is_good, const struct error *error)
{
    if (is_good)
        finish_if_done(exchange);
    else
        exchange_fail(exchange, REASON_UPSTREAM_ERROR, ENDING_RESET, error);
}

/* 10. Record the end, once both messages are over. A server that has refused a request wants no more of it. One that
 * has accepted it may still be reading. */
static void finish_if_done(struct exchange *exchange)
{
    bool awaits_request = !exchange->upload.has_sent_end && exchange->account.status < 300 &&
                          (!exchange->request->upgrade.len || exchange->account.status == 101);
    if (!exchange->reply.has_ended)
        return;
    /* The client has its answer, and could put off the charge for ever by not ending its request. */
    exchange_count_tokens(exchange);
    if (!awaits_request)
        exchange_finish(exchange, ENDING_CLEAN, NULL);
}

static const struct leg_listener client_listener = {on_request_head, on_request_data, on_request_end, on_client_drained,
                                                    exchange_on_client_failed};
static const struct leg_listener server_listener = {on_response_head, on_response_data, on_response_end,
                                                    on_server_drained, exchange_on_server_failed};

struct exchange *exchange_start(struct client *client, struct leg *leg)
{
    struct proxy *proxy = client->proxy;
    struct exchange *exchange = memory_resize(NULL, 1, sizeof *exchange);
    *exchange = (struct exchange){.proxy = proxy,
                                  .client = client,
                                  .inside = leg,
                                  .passage = {.review = exchange_review, .settle = exchange_settle}};
    exchange->approval =
        (struct approval){proxy, &exchange->judgement, &exchange->upload, .decided = on_person_decided};
    exchange->upload = (struct upload){&proxy->uploads, leg, .account = &exchange->account};
    exchange->keying =
        (struct keying){proxy, &exchange->judgement, &exchange->upload, inject, .failed = exchange_on_keying_failed};
    leg_listen(leg, &client_listener, exchange);
    return exchange;
}
