#include "gateway/proxy/client.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "gateway/http/http2_peek.h"
#include "gateway/net/connection.h"
#include "gateway/net/tls_context.h"
#include "gateway/proxy/exchange.h"
#include "gateway/proxy/hello.h"
#include "gateway/proxy/tunnel.h"

/* A denied connection is kept only to tell an HTTP client why. Any other client is waiting for the server to speak. */
enum { DENIED_SILENCE_MS = 250 };

struct arrival {
    struct client client;
    struct passage passage;
    struct stream *stream; /* until it is handed on */
    enum treatment treatment;
    struct verdict verdict;
    enum reason fault;  /* a reason to refuse it that comes before the rules' */
    enum scheme scheme; /* that it speaks, as far as is known */
    bool owes_record, is_observed;
};

bool client_agrees(const struct client *client, const struct host *name)
{
    return host_equal(name, &client->host) || (host_is_loopback(name) && host_is_loopback(&client->host));
}

struct origin client_origin(const struct client *client, const struct http_head *request, bool is_http2,
                            uint64_t credentials)
{
    const struct proxy *proxy = client->proxy;
    struct origin origin = {.host = client->host, .port = client->port, .is_tls = client->is_tls};
    origin.tls = leases_tls(proxy->leases, credentials);
    origin.may_resolve_remotely = proxy->dialer.proxy && decide_is_spelled(proxy->policy, &client->host);
    if (request->upgrade.len)
        origin.protocol = ORIGIN_UPGRADABLE;
    else if (is_http2 && !client->is_tls)
        origin.protocol = ORIGIN_PLAIN_HTTP2;
    return origin;
}

static struct span suggest_rule(const struct client *client, enum scheme scheme, struct buffer *out)
{
    struct rule_request whole_host = {.scheme = scheme, .host = &client->host, .port = client->port};
    return decide_suggest(&whole_host, out) ? buffer_view(out) : SPAN("");
}

static uint64_t record(struct arrival *arrival, const char *detail)
{
    struct client *client = &arrival->client;
    enum reason fault = arrival->fault;
    CLEANUP(buffer_free) struct buffer rule = {0};
    enum reason reason = fault ? fault : arrival->verdict.reason;
    struct attempt attempt = {
        .event = "connect",
        .reason = reason,
        .protocol = "tcp",
        .host = host_view(&client->host),
        .port = client->port,
        .rule = fault ? NULL : arrival->verdict.rule,
        .claimed = fault == REASON_NAME_MISMATCH && client->other_name ? host_view(client->other_name) : SPAN(""),
        .detail = span_view_string(detail),
        .suggest = reason == REASON_NOT_ALLOWED ? suggest_rule(client, arrival->scheme, &rule) : SPAN(""),
        .socket = client->socket,
        .is_quiet = !fault && arrival->verdict.is_quiet,
        .is_observed = arrival->is_observed,
    };
    return journal_attempt(&client->proxy->journal, &attempt);
}

/* One attempt is one denial: a denied connection goes on record only if no request on it does. */
static void admit(struct arrival *arrival, enum scheme scheme)
{
    const struct client *client = &arrival->client;
    arrival->scheme = scheme;
    arrival->is_observed = arrival->verdict.reason == REASON_NOT_ALLOWED && !scheme_is_relayed(scheme) &&
                           decide_is_observed(client->proxy->policy, &client->host, client->port);
    if (arrival->is_observed)
        arrival->verdict.reason = REASON_NONE;
    arrival->owes_record = arrival->fault || arrival->verdict.reason;
    if (!arrival->owes_record)
        journal_open(&arrival->client.proxy->journal, &arrival->client.account, record(arrival, NULL), NULL);
}

static void record_end(struct arrival *arrival, const struct error *error)
{
    if (arrival->owes_record)
        record(arrival, NULL);
    journal_close(&arrival->client.proxy->journal, &arrival->client.account, error ? error->cause : NULL);
}

static void release(struct arrival *arrival)
{
    passage_close(&arrival->passage);
    free(arrival->client.other_name);
    free(arrival);
}

static void dismiss(struct arrival *arrival, enum ending ending)
{
    stream_close(&arrival->stream, ending);
    release(arrival);
}

static void refuse(struct arrival *arrival, enum reason fault, const char *detail)
{
    arrival->fault = fault;
    record(arrival, detail);
    dismiss(arrival, ENDING_RESET);
}

static struct charge find_limits(const struct arrival *arrival)
{
    const struct client *client = &arrival->client;
    CLEANUP(arena_free) struct arena arena = {0};
    struct rule_request connection = {arrival->treatment == TREATMENT_TCP ? SCHEME_TCP : SCHEME_PASSTHROUGH,
                                      &client->host, .port = client->port};
    struct rule_matches matches = decide_matches(client->proxy->policy, &connection, &arena);
    return limits_find(client->proxy->limits, 0, &matches);
}

static void relay(struct arrival *arrival)
{
    const struct client *client = &arrival->client;
    if (client->proxy->has_ended) {
        dismiss(arrival, ENDING_RESET);
        return;
    }
    struct charge charge = find_limits(arrival);
    struct limit_hit hit;
    if (!charge_admit(&charge, 0, 0, clock_steady_us(), &hit)) {
        charge_close(&charge);
        refuse(arrival, hit.reason, hit.error.cause);
        return;
    }
    struct destination destination = {client->host, client->port, DIAL_BYTES,
                                      decide_is_spelled(client->proxy->policy, &client->host), NULL};
    tunnel_dial(client->proxy, arrival->stream, &client->socket, &destination, charge, record(arrival, NULL));
    release(arrival);
}

static void on_request(void *owner, struct leg *leg)
{
    struct arrival *arrival = owner;
    arrival->owes_record = false;
    exchange_start(&arrival->client, leg);
}

static void on_closed(void *owner, const struct error *error)
{
    record_end(owner, error);
    release(owner);
}

static const struct connection_listener connection_listener = {.request = on_request, .closed = on_closed};

static void serve_http(struct arrival *arrival, bool is_http2)
{
    (is_http2 ? http2_connection_new : http1_connection_new)(arrival->stream, &connection_listener, arrival);
    arrival->stream = NULL;
}

static void on_secured(void *owner)
{
    struct arrival *arrival = owner;
    serve_http(arrival, tls_chose_http2(stream_ssl(arrival->stream)));
}

static void greet_tls(struct arrival *arrival, struct span bytes)
{
    struct client *client = &arrival->client;
    stream_set_idle_limit(arrival->stream, STREAM_IDLE_LIMIT_MS);
    struct host name;
    enum hello_status status = hello_read(bytes, &name);
    if (status == HELLO_MORE)
        return;
    if (status == HELLO_NAMED && !client_agrees(client, &name))
        client->other_name = memcpy(memory_new(sizeof name), &name, sizeof name);
    if (status == HELLO_TOO_LARGE) {
        struct error error;
        error_set(&error, NULL, "the TLS hello is larger than %d KiB", HELLO_MAX_BYTES >> 10);
        refuse(arrival, REASON_MALFORMED, error.cause);
    } else if (status == HELLO_MALFORMED) {
        refuse(arrival, REASON_MALFORMED, "the TLS hello, or the name in it, is not valid");
    } else if (arrival->treatment == TREATMENT_PASSTHROUGH) {
        if (client->other_name || (status == HELLO_UNNAMED && !client->host.is_address))
            refuse(arrival, REASON_NAME_MISMATCH, "the TLS hello does not name the host that was asked for");
        else
            relay(arrival);
    } else {
        /* The certificate is for the name that the client expects, so that it gets to read even a refusal. */
        struct authority *authority = client->proxy->authority;
        X509 *leaf = authority_leaf(authority, status == HELLO_NAMED ? &name : &client->host, clock_wall_us());
        client->is_tls = true;
        arrival->fault = client->other_name ? REASON_NAME_MISMATCH : REASON_NONE;
        admit(arrival, SCHEME_HTTPS);
        stream_start_tls(arrival->stream,
                         tls_server_new(client->proxy->tls_server, leaf, authority_leaf_key(authority)));
    }
}

static void greet_plain(struct arrival *arrival, struct span bytes)
{
    enum http1_likeness likeness = http1_sniff(bytes);
    if (likeness == HTTP1_LIKE) {
        arrival->fault = arrival->treatment == TREATMENT_PASSTHROUGH ? REASON_MALFORMED : REASON_NONE;
        admit(arrival, SCHEME_HTTP);
        serve_http(arrival, http2_sniff(bytes));
    } else if (likeness == HTTP1_UNLIKE) {
        refuse(arrival, arrival->verdict.reason ? REASON_NONE : REASON_MALFORMED,
               "it speaks neither TLS nor HTTP, so its host and port need a tcp:// rule, and no other");
    }
}

/* Takes no bytes: whatever serves the connection reads them from the start. */
static size_t on_input(void *owner, struct span bytes)
{
    if (bytes.len)
        (hello_sniff(bytes) ? greet_tls : greet_plain)(owner, bytes);
    return 0;
}

/* A client with roots of its own breaks off the handshake with an alert. One that merely leaves, or that does not speak
 * TLS well, has not turned the certificate down, and a relay would not help it. */
static void record_failed_handshake(struct arrival *arrival, enum ending ending, const struct error *error)
{
    struct client *client = &arrival->client;
    struct buffer *record = journal_begin_close(&client->proxy->journal, &client->account, error->cause);
    CLEANUP(buffer_free) struct buffer rule = {0};
    emit_span(record, "host", host_view(&client->host));
    if (ending == ENDING_RESET && tls_heard_alert(stream_ssl(arrival->stream)))
        emit_span(record, "suggest", suggest_rule(client, SCHEME_PASSTHROUGH, &rule));
    journal_end(&client->proxy->journal);
}

static void on_ended(void *owner, enum ending ending, const struct error *error)
{
    struct arrival *arrival = owner;
    if (!arrival->client.is_tls)
        admit(arrival, SCHEME_TCP);
    else if (!arrival->owes_record)
        record_failed_handshake(arrival, ending, error);
    record_end(arrival, NULL);
    dismiss(arrival, arrival->verdict.reason ? ENDING_RESET : ending);
}

static const struct stream_listener stream_listener = {.input = on_input, .ended = on_ended, .secured = on_secured};

/* A port of the host's loopback is reached in the same way, however the policy spells it. */
struct client client_make(struct proxy *proxy, const struct host *host, uint16_t port)
{
    static const char *const spellings[] = {"localhost", "127.0.0.1", "::1"};
    struct client client = {.proxy = proxy, .host = *host, .port = port};
    struct verdict verdict;
    for (size_t i = 0; i < COUNT(spellings) && span_is_among(host_view(host), spellings, COUNT(spellings)); i++) {
        if (host_parse(span_view_string(spellings[i]), &client.host, &(struct error){0}) &&
            (decide_connection(proxy->policy, &client.host, port, &verdict) != TREATMENT_DENY || verdict.rule))
            break;
        client.host = *host;
    }
    return client;
}

/* The connection stays, so that its next request gets to read why it is refused. */
static void review(struct passage *passage)
{
    struct arrival *arrival = CONTAINER_OF(passage, struct arrival, passage);
    struct client *client = &arrival->client;
    arrival->treatment = decide_connection(client->proxy->policy, &client->host, client->port, &arrival->verdict);
    passage_open(client->proxy, passage);
    bool was_denied = arrival->scheme != SCHEME_TCP && !client->account.is_open;
    if (was_denied && !arrival->fault && !arrival->verdict.reason)
        admit(arrival, arrival->scheme);
}

void client_serve(const struct client *client, struct stream *stream)
{
    /* This takes a millisecond, which the first client spends on its own hello. */
    if (!client->proxy->tls_server)
        client->proxy->tls_server = tls_server_context_new();
    struct arrival *arrival = memory_new(sizeof *arrival);
    *arrival = (struct arrival){.client = *client, .passage.review = review, .stream = stream, .scheme = SCHEME_TCP};
    arrival->treatment = decide_connection(client->proxy->policy, &client->host, client->port, &arrival->verdict);
    passage_open(client->proxy, &arrival->passage);
    stream_listen(stream, &stream_listener, arrival);
    if (arrival->treatment == TREATMENT_TCP)
        relay(arrival);
    else if (arrival->treatment == TREATMENT_DENY)
        stream_set_idle_limit(stream, DENIED_SILENCE_MS);
}
