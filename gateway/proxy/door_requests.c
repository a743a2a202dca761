#include "gateway/proxy/door_requests.h"

#include "gateway/net/connection.h"
#include "gateway/proxy/base_url.h"
#include "gateway/proxy/exchange.h"
#include "gateway/proxy/refusal.h"
#include "gateway/proxy/token.h"

/* One request. It lives in its leg's arena, and so for as long as its exchange. */
struct visit {
    struct door *door;
    struct leg *leg;
    struct client client;
    struct base_url base;
};

static bool is_connect(const struct http_head *head)
{
    return span_equal(head->method, SPAN("CONNECT"));
}

bool door_requests_is_bare_connect(const struct http_head *head)
{
    return is_connect(head) && head->body != HTTP_BODY_STREAMED && !head->body_bytes;
}

bool door_requests_is_own(const struct door *door, const struct host *host, uint16_t port)
{
    return port == door->port &&
           (host_equal(host, &door->host) || (host_is_loopback(host) && host_is_loopback(&door->host)));
}

static bool names_door(const struct door *door, struct span authority)
{
    struct host host;
    uint16_t port;
    return host_parse_authority(authority, &host, &port, &(struct error){0}) && door_requests_is_own(door, &host, port);
}

/* A password is no good for a base URL with a wrong token, which would go on record as a path. */
bool door_requests_admits(const struct door *door, const struct http_head *head)
{
    if (token_leads_target(door->token, head->target, &(struct span){0}))
        return true;
    bool is_base_url = span_starts_with(head->target, SPAN(SANDBOX_DOOR_PATH)) &&
                       (!head->scheme.len || names_door(door, head->authority));
    return !is_base_url && token_is_password(door->token, &head->fields);
}

static bool parse_tunnel_target(const struct http_head *head, struct host *host, uint16_t *port, struct error *error)
{
    if (host_parse_authority(head->target, host, port, error) && *port)
        return true;
    return error_set(error, "write CONNECT HOST:PORT", "the target of CONNECT is not a host and a port");
}

/* Python sends no Host with a CONNECT, and some of node's agents send the proxy's. */
static bool has_other_host(const struct door *door, const struct http_head *head, const struct host *host,
                           uint16_t port)
{
    struct span authority = http_fields_value(&head->fields, SPAN("Host"));
    struct host named;
    uint16_t named_port;
    if (!authority.len || names_door(door, authority))
        return false;
    return !host_parse_authority(authority, &named, &named_port, &(struct error){0}) || !host_equal(&named, host) ||
           (named_port && named_port != port);
}

bool door_requests_find_tunnel(const struct door *door, const struct http_head *head, struct host *host, uint16_t *port)
{
    token_mask(door->token, head);
    return door_requests_is_bare_connect(head) && parse_tunnel_target(head, host, port, &(struct error){0}) &&
           !has_other_host(door, head, host, *port);
}

static void aim(struct visit *visit, const struct host *host, uint16_t port, bool is_tls)
{
    visit->client = client_make(visit->door->proxy, host, port);
    visit->client.is_tls = is_tls;
}

static bool route_base_url(struct visit *visit, struct http_head *head, struct span rest, struct error *error)
{
    struct arena *arena = &visit->leg->arena;
    struct base_url *base = &visit->base;
    struct span root = arena_printf(arena, "%s://%.*s" SANDBOX_DOOR_PATH "%.*s", visit->door->tls ? "https" : "http",
                                    SPAN_ARG(http_fields_value(&head->fields, SPAN("Host"))),
                                    SPAN_ARG(secret_expose(visit->door->token)));
    if (!base_url_enter(root, rest, head, arena, base, error))
        return false;
    aim(visit, &base->host, base->port, base->is_tls);
    visit->client.base = base;
    return true;
}

static bool route_absolute(struct visit *visit, const struct http_head *head, struct error *error)
{
    struct host host;
    uint16_t port;
    enum scheme scheme = scheme_from_name(head->scheme) == SCHEME_HTTPS ? SCHEME_HTTPS : SCHEME_HTTP;
    if (!head->scheme.len || names_door(visit->door, head->authority))
        return error_set(error, "set HTTPS_PROXY, or start the URL with $LYCHGATE_URL/HOST",
                         "the target names no server");
    if (!host_parse_authority(head->authority, &host, &port, error))
        return error_wrap(error, "in the target");
    aim(visit, &host, port ? port : scheme_default_port(scheme), scheme == SCHEME_HTTPS);
    return true;
}

/* Only a CONNECT that opened no tunnel comes here. One whose names disagree is judged, and refused for that. */
static bool route_connect(struct visit *visit, const struct http_head *head, struct error *error)
{
    struct host host;
    uint16_t port;
    if (!parse_tunnel_target(head, &host, &port, error))
        return false;
    aim(visit, &host, port, true);
    return has_other_host(visit->door, head, &host, port) ||
           error_set(error, "send it with no body, as the first request of an HTTP/1.1 connection",
                     "this CONNECT cannot open a tunnel");
}

static bool route(struct visit *visit, struct http_head *head, struct error *error)
{
    struct span rest;
    bool is_base_url = token_leads_target(visit->door->token, head->target, &rest);
    token_mask(visit->door->token, head);
    if (is_connect(head))
        return route_connect(visit, head, error);
    if (is_base_url ? route_base_url(visit, head, rest, error) : route_absolute(visit, head, error))
        return true;
    /* With no host, no rule could mask the path in the record. */
    head->target = SPAN("");
    return false;
}

static void fail(struct visit *visit, const struct leg_failure *failure)
{
    struct leg *leg = visit->leg;
    exchange_start(&visit->client, leg);
    leg->listener->failed(leg->owner, failure);
}

static void on_failed(void *owner, const struct leg_failure *failure)
{
    struct visit *visit = owner;
    struct http_head head = failure->head ? *failure->head : (struct http_head){0};
    UNUSED bool is_routed = route(visit, &head, &(struct error){0});
    fail(visit, &(struct leg_failure){failure->fault, failure->ending, failure->error, &head});
}

static void turn_away(struct leg *leg, const struct http_head *head)
{
    struct refusal refusal = refusal_make_for_stranger(NULL, head, &leg->arena);
    leg_send_head(leg, &refusal.head);
    leg_send_data(leg, refusal.body);
    leg_send_end(leg, NULL);
    leg_close(&leg, ENDING_CLEAN);
}

static void on_head(void *owner, struct http_head *head)
{
    struct visit *visit = owner;
    struct leg *leg = visit->leg;
    struct error error;
    if (!door_requests_admits(visit->door, head)) {
        turn_away(leg, head);
    } else if (route(visit, head, &error)) {
        exchange_start(&visit->client, leg);
        leg->listener->head(leg->owner, head);
    } else {
        fail(visit, &(struct leg_failure){LEG_MALFORMED, ENDING_RESET, &error, head});
    }
}

static void on_drained(UNUSED void *owner)
{
}

/* A request that names no server goes on record as one for the door. */
static void on_request(void *owner, struct leg *leg)
{
    static const struct leg_listener listener = {.head = on_head, .drained = on_drained, .failed = on_failed};
    struct door *door = owner;
    struct visit *visit = arena_alloc(&leg->arena, 1, sizeof *visit);
    visit->door = door;
    visit->leg = leg;
    visit->client = (struct client){door->proxy, door->host, door->port, .is_tls = door->tls != NULL};
    leg_listen(leg, &listener, visit);
}

static void on_closed(UNUSED void *owner, UNUSED const struct error *error)
{
}

void door_requests_serve(struct door *door, struct stream *stream, bool is_http2)
{
    static const struct connection_listener listener = {.request = on_request, .closed = on_closed};
    (is_http2 ? http2_connection_new : http1_connection_new)(stream, &listener, door);
}
