/* Takes an allowed request to its server, and the response back: inject, dial, relay, scrub. */
#include "gateway/proxy/exchange_state.h"
#include "gateway/proxy/overrides.h"

#include "gateway/http/coding.h"
#include "gateway/net/fetch.h"

static void after_reply(struct exchange *exchange, bool is_good, const struct error *error)
{
    if (is_good)
        exchange_finish_if_done(exchange);
    else
        exchange_fail(exchange, REASON_UPSTREAM_ERROR, ENDING_RESET, error);
}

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

static void on_server_drained(void *owner)
{
    struct exchange *exchange = owner;
    upload_resume(&exchange->upload);
    exchange_finish_if_done(exchange);
}

static void on_server_failed(void *owner, const struct leg_failure *failure)
{
    struct exchange *exchange = owner;
    bool is_private = failure->fault == LEG_PRIVATE_ADDRESS;
    if (is_private)
        charge_refund(&exchange->judgement.charge);
    enum ending cut = reply_cut(&exchange->reply, failure->ending);
    exchange_fail(exchange, is_private ? REASON_PRIVATE_ADDRESS : REASON_UPSTREAM_ERROR, cut, failure->error);
}

static const struct leg_listener server_listener = {on_response_head, on_response_data, on_response_end,
                                                    on_server_drained, on_server_failed};

void exchange_resume_response(void *owner)
{
    struct exchange *exchange = owner;
    struct error error;
    if (exchange->outside)
        after_reply(exchange, reply_resume(&exchange->reply, &error), &error);
}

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

void exchange_forward(struct keying *keying)
{
    struct exchange *exchange = CONTAINER_OF(keying, struct exchange, keying);
    struct proxy *proxy = exchange->proxy;
    struct http_head *request = exchange->request;
    struct arena *arena = &exchange->inside->arena;
    const struct scrub_patterns *secrets = keyring_patterns(proxy->keyring, &exchange->judgement.verdict);

    request->scheme = request->authority = SPAN("");
    overrides_drop(&request->fields, false);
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
    exchange->reply.base = exchange->client->base;
    exchange->reply.usage = exchange->judgement.charge.counts_tokens ? usage_new() : NULL;
    upload_release(&exchange->upload, keying_body_leg(keying, exchange->outside));
}
