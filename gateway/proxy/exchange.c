#include "gateway/proxy/exchange.h"

#include <stdlib.h>

#include "base/memory.h"
#include "gateway/http/coding.h"
#include "gateway/net/fetch.h"
#include "gateway/proxy/approval.h"
#include "gateway/proxy/inquiry.h"
#include "gateway/proxy/keying.h"
#include "gateway/proxy/refusal.h"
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
    bool is_unjudged;    /* the verdict waits for the body */
    struct leg *inquiry; /* or for the answer to this */
    bool is_inquiry;     /* the gateway wrote the body, so no condition is about it */
};

/* Only the first call counts. */
static void count_tokens(struct exchange *exchange)
{
    struct account *account = &exchange->account;
    if (!exchange->reply.usage || !exchange->outside->address)
        return;
    account->tokens = usage_tokens(exchange->reply.usage, account->sent_bytes, exchange->reply.is_read_out);
    usage_free(&exchange->reply.usage);
    UNUSED bool has_room =
        charge_spend(&exchange->judgement.charge, BUDGET_TOKENS, account->tokens, &(struct limit_hit){0});
}

/* A body that never had a connection went nowhere. */
static void note_server(struct exchange *exchange)
{
    const struct address *address = exchange->outside ? exchange->outside->address : NULL;
    exchange->account.has_address = address != NULL;
    if (address)
        exchange->account.address = *address;
    else
        exchange->account.sent_bytes = 0;
}

static void finish(struct exchange *exchange, enum ending cut, const char *error)
{
    note_server(exchange);
    count_tokens(exchange);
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

static void refuse(struct exchange *exchange, bool is_timeout)
{
    const struct judgement *judgement = &exchange->judgement;
    struct refusal refusal = refusal_make(judgement, is_timeout, exchange->request, &exchange->inside->arena);
    leg_send_head(exchange->inside, &refusal.head);
    leg_send_data(exchange->inside, refusal.body);
    leg_send_end(exchange->inside, NULL);
    exchange->account.status = refusal.head.status;
    finish(exchange, ENDING_CLEAN, judgement->attempt.detail.ptr);
}

/* Ends an exchange that went wrong: with a response if there is still time for one, else by cutting it. */
static void fail(struct exchange *exchange, enum reason reason, enum ending ending, const struct error *error)
{
    struct attempt *attempt = &exchange->judgement.attempt;
    attempt->reason = reason;
    attempt->detail = span_view_string(error->cause);
    attempt->of = exchange->account.is_open ? &exchange->account : NULL;
    exchange->judgement.fix = error->fix;
    if (exchange->reply.has_begun ? reason == REASON_BUDGET : reason != REASON_UPSTREAM_ERROR)
        journal_attempt(&exchange->proxy->journal, attempt);
    if (exchange->reply.has_begun)
        finish(exchange, ending, exchange->reply.has_ended ? NULL : error->cause);
    else
        refuse(exchange, ending == ENDING_TIMEOUT);
}

/* Pays for bytes that are about to pass, or else ends the exchange. */
static bool spend(struct exchange *exchange, enum budget_kind kind, uint64_t bytes)
{
    struct limit_hit hit;
    if (!exchange->judgement.charge.count || charge_spend(&exchange->judgement.charge, kind, bytes, &hit))
        return true;
    judge_blame_limit(&hit, &exchange->judgement);
    fail(exchange, hit.reason, ENDING_RESET, &hit.error);
    return false;
}

/* A server that has refused a request wants no more of it. One that has accepted it may still be reading. */
static void finish_if_done(struct exchange *exchange)
{
    bool awaits_request = !exchange->upload.has_sent_end && exchange->account.status < 300 &&
                          (!exchange->request->upgrade.len || exchange->account.status == 101);
    if (!exchange->reply.has_ended)
        return;
    /* The client has its answer, and could put off the charge for ever by not ending its request. */
    count_tokens(exchange);
    if (!awaits_request)
        finish(exchange, ENDING_CLEAN, NULL);
}

/* From the server. */

static void after_reply(struct exchange *exchange, bool is_good, const struct error *error)
{
    if (is_good)
        finish_if_done(exchange);
    else
        fail(exchange, REASON_UPSTREAM_ERROR, ENDING_RESET, error);
}

static void on_response_head(void *owner, struct http_head *head)
{
    struct exchange *exchange = owner;
    struct error error;
    note_server(exchange);
    /* A body that is bound to be cut spends the budget now, while the client can still be told why. */
    uint64_t stated_bytes = head->body == HTTP_BODY_SIZED ? head->body_bytes : 0;
    if (!charge_has_room(&exchange->judgement.charge, BUDGET_DOWNLOAD, stated_bytes) &&
        !spend(exchange, BUDGET_DOWNLOAD, stated_bytes))
        return;
    after_reply(exchange, reply_head(&exchange->reply, head, &error), &error);
}

static void on_response_data(void *owner, struct span bytes)
{
    struct exchange *exchange = owner;
    struct error error;
    if (!spend(exchange, BUDGET_DOWNLOAD, bytes.len))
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

static void on_server_drained(void *owner)
{
    struct exchange *exchange = owner;
    upload_resume(&exchange->upload);
    finish_if_done(exchange);
}

static void on_server_failed(void *owner, const struct leg_failure *failure)
{
    struct exchange *exchange = owner;
    bool is_private = failure->fault == LEG_PRIVATE_ADDRESS;
    if (is_private)
        charge_refund(&exchange->judgement.charge);
    enum ending cut = reply_cut(&exchange->reply, failure->ending);
    fail(exchange, is_private ? REASON_PRIVATE_ADDRESS : REASON_UPSTREAM_ERROR, cut, failure->error);
}

static const struct leg_listener server_listener = {on_response_head, on_response_data, on_response_end,
                                                    on_server_drained, on_server_failed};

/* From the client. */

static struct origin origin_of(const struct exchange *exchange)
{
    const struct client *client = exchange->client;
    struct origin origin = {.host = client->host, .port = client->port, .is_tls = client->is_tls};
    origin.tls = leases_tls(client->proxy->leases, exchange->judgement.credentials);
    origin.may_resolve_remotely =
        client->proxy->dialer.proxy && decide_is_spelled(client->proxy->policy, &client->host);
    if (exchange->request->upgrade.len)
        origin.protocol = ORIGIN_UPGRADABLE;
    else if (exchange->inside->is_http2 && !client->is_tls)
        origin.protocol = ORIGIN_PLAIN_HTTP2;
    return origin;
}

static void on_keying_failed(struct keying *keying, enum reason reason, const struct error *error)
{
    struct exchange *exchange = CONTAINER_OF(keying, struct exchange, keying);
    if (!exchange->outside)
        charge_refund(&exchange->judgement.charge);
    fail(exchange, reason, ENDING_RESET, error);
}

static void forward(struct keying *keying)
{
    struct exchange *exchange = CONTAINER_OF(keying, struct exchange, keying);
    struct proxy *proxy = exchange->proxy;
    struct http_head *request = exchange->request;
    struct arena *arena = &exchange->inside->arena;
    const struct scrub_patterns *secrets = keyring_patterns(proxy->keyring, &exchange->judgement.verdict);

    request->scheme = request->authority = SPAN("");
    judge_drop_steering_fields(&request->fields, false);
    keyring_inject(proxy->keyring, &exchange->judgement.verdict, request, arena);
    if (secrets)
        response_filter_prepare(request, arena);
    else if (exchange->judgement.charge.counts_tokens)
        coding_narrow_offer(&request->fields, arena);
    keying_sign(keying, request);

    struct origin origin = origin_of(exchange);
    exchange->outside = fetch_start(proxy->pool, &origin, request, &server_listener, exchange);
    reply_init(&exchange->reply, proxy, exchange->outside, exchange->inside, &exchange->account, secrets);
    exchange->reply.host = secrets ? arena_copy(arena, host_view(&origin.host)) : SPAN("");
    exchange->reply.usage = exchange->judgement.charge.counts_tokens ? usage_new() : NULL;
    upload_release(&exchange->upload, keying_body_leg(keying, exchange->outside));
}

/* git reads no answer until it has sent its whole pack, so that is let in and dropped. */
static void refuse_when_heard(struct exchange *exchange)
{
    if (!exchange->judgement.inspection.push.wants_report || exchange->upload.has_ended) {
        refuse(exchange, false);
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

static void conclude(struct approval *approval)
{
    struct exchange *exchange = CONTAINER_OF(approval, struct exchange, approval);
    struct proxy *proxy = exchange->proxy;
    exchange->is_unjudged = false;
    judge_charge(proxy, exchange->request, &exchange->upload, &exchange->judgement);
    uint64_t seq = journal_attempt(&proxy->journal, &exchange->judgement.attempt);
    if (exchange->judgement.attempt.reason) {
        refuse_when_heard(exchange);
        return;
    }
    journal_open(&proxy->journal, &exchange->account, seq, &exchange->client->account);
    keying_advance(&exchange->keying, exchange->request);
}

/* Goes on with a request as soon as enough of it has come for a verdict. */
static void try_verdict(struct exchange *exchange)
{
    if (approval_is_awaited(&exchange->approval))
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
    exchange->is_unjudged = exchange->is_unjudged || approval_hold(&exchange->approval);
    if (!exchange->is_unjudged)
        conclude(&exchange->approval);
}

static void on_request_head(void *owner, struct http_head *request)
{
    struct exchange *exchange = owner;
    exchange->request = request;
    passage_open(exchange->proxy, &exchange->passage);
    judge_request(exchange->client, request, &exchange->inside->arena, &exchange->judgement);
    if (exchange->is_inquiry && !exchange->judgement.attempt.reason)
        exchange->judgement.attempt.detail = SPAN("lychgate's own lookup of another request's ids");
    try_verdict(exchange);
}

static void review(struct passage *passage)
{
    struct exchange *exchange = CONTAINER_OF(passage, struct exchange, passage);
    struct error error;
    enum reason reason;
    if (exchange->is_unjudged && !approval_is_awaited(&exchange->approval)) {
        inquiry_cancel(&exchange->inquiry);
        on_request_head(exchange, exchange->request);
    } else if (!exchange->judgement.attempt.reason &&
               (reason = judge_again(exchange->proxy, &exchange->judgement, &error))) {
        fail(exchange, reason, ENDING_RESET, &error);
    }
}

static void on_request_data(void *owner, struct span bytes)
{
    struct exchange *exchange = owner;
    if (exchange->judgement.attempt.reason || !spend(exchange, BUDGET_UPLOAD, bytes.len))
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
        refuse(exchange, false);
        return;
    }
    if (trailers->count) {
        judge_drop_steering_fields(trailers, true);
        keyring_clean_trailers(exchange->proxy->keyring, &exchange->judgement.verdict, trailers);
        if (!spend(exchange, BUDGET_UPLOAD, judge_weigh_fields(trailers)))
            return;
    }
    upload_end(&exchange->upload, trailers);
    if (exchange->is_unjudged)
        try_verdict(exchange);
    else if (!exchange->outside)
        keying_advance(&exchange->keying, exchange->request);
    else
        finish_if_done(exchange);
}

static void on_client_drained(void *owner)
{
    struct exchange *exchange = owner;
    struct error error;
    if (exchange->outside)
        after_reply(exchange, reply_resume(&exchange->reply, &error), &error);
}

static void on_client_failed(void *owner, const struct leg_failure *failure)
{
    struct exchange *exchange = owner;
    struct attempt *attempt = &exchange->judgement.attempt;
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
        finish(exchange, ENDING_RESET, exchange->reply.has_ended ? NULL : error.cause);
        return;
    }
    fail(exchange, REASON_MALFORMED, ENDING_RESET, failure->error);
}

static const struct leg_listener client_listener = {on_request_head, on_request_data, on_request_end, on_client_drained,
                                                    on_client_failed};

static struct exchange *exchange_new(struct client *client, struct leg *leg)
{
    struct exchange *exchange = memory_resize(NULL, 1, sizeof *exchange);
    *exchange = (struct exchange){.proxy = client->proxy, .client = client, .inside = leg, .passage.review = review};
    exchange->approval = (struct approval){client->proxy, &exchange->judgement, &exchange->upload, .decided = conclude};
    exchange->upload = (struct upload){&client->proxy->uploads, leg, .account = &exchange->account};
    exchange->keying =
        (struct keying){client->proxy, &exchange->judgement, &exchange->upload, forward, .failed = on_keying_failed};
    leg_listen(leg, &client_listener, exchange);
    return exchange;
}

void exchange_start(struct client *client, struct leg *leg)
{
    exchange_new(client, leg);
}
