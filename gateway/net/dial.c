#include "gateway/net/dial.h"

#include <errno.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/http/http1_reader.h"
#include "gateway/net/address_class.h"
#include "gateway/net/race.h"
#include "gateway/net/tls_context.h"

enum { DIAL_LIMIT_MS = 30 * 1000 };

struct dial {
    const struct dialer *dialer;
    const struct corporate_proxy *proxy;
    struct destination destination;
    SSL_SESSION **session;
    const struct dial_listener *listener;
    void *owner;

    struct event *deadline;
    struct lookup lookup;
    struct race *race;
    struct stream *stream;
    struct address address;
    struct arena arena;
    struct http1_reader tunnel_reply;
};

void dial_cancel(struct dial **dial)
{
    if (!*dial)
        return;
    event_free((*dial)->deadline);
    lookup_cancel(&(*dial)->lookup);
    race_free(&(*dial)->race);
    stream_close(&(*dial)->stream, ENDING_RESET);
    arena_free(&(*dial)->arena);
    memory_free(dial);
}

static void fail(struct dial *dial, enum leg_fault fault, enum ending ending, const struct error *error)
{
    dial->listener->failed(dial->owner, &(struct leg_failure){fault, ending, error, NULL});
    dial_cancel(&dial);
}

static void fail_step(struct dial *dial, enum ending ending, const char *step, const struct error *cause)
{
    struct error error = *cause;
    error_wrap(&error, "cannot %s %s%s", step, dial->destination.host.text,
               dial->proxy ? " through the upstream proxy" : "");
    fail(dial, LEG_BROKEN, ending, &error);
}

static void fail_because(struct dial *dial, enum ending ending, const char *step, const char *cause)
{
    struct error error;
    error_set(&error, NULL, "%s", cause);
    fail_step(dial, ending, step, &error);
}

static void succeed(void *context)
{
    struct dial *dial = context;
    struct stream *stream = dial->stream;
    dial->stream = NULL;
    dial->listener->connected(dial->owner, stream, &dial->address);
    dial_cancel(&dial);
}

SSL_CTX *dialer_tls(const struct dialer *dialer)
{
    if (!dialer->trust->context)
        dialer->trust->context = tls_client_context_new(dialer->trust->roots);
    return dialer->trust->context;
}

static void secure(struct dial *dial)
{
    const struct destination *destination = &dial->destination;
    if (destination->layer < DIAL_TLS_HTTP1) {
        succeed(dial);
        return;
    }
    bool offers_http2 = destination->layer == DIAL_TLS_HTTP;
    SSL_CTX *context = destination->tls ? destination->tls : dialer_tls(dial->dialer);
    stream_start_tls(dial->stream, tls_client_new(context, &destination->host, offers_http2, dial->session));
}

static bool needs_tunnel(const struct dial *dial)
{
    return dial->proxy && dial->destination.layer != DIAL_FORWARDED;
}

static void ask_for_tunnel(struct dial *dial)
{
    CLEANUP(buffer_free) struct buffer target = {0};
    CLEANUP(buffer_wipe) struct buffer request = {0};
    host_append_authority(&target, &dial->destination.host, dial->destination.port);
    const char *authority = buffer_view_string(&target);
    buffer_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
    if (dial->proxy->authorization.len)
        buffer_printf(&request, "Proxy-Authorization: %.*s\r\n", SPAN_ARG(dial->proxy->authorization));
    buffer_append_string(&request, "\r\n");
    stream_write(dial->stream, buffer_view(&request));
    dial->tunnel_reply = (struct http1_reader){.arena = &dial->arena, .is_response = true, .answers_head = true};
}

static size_t on_input(void *owner, struct span bytes)
{
    struct dial *dial = owner;
    if (!needs_tunnel(dial) || stream_ssl(dial->stream))
        return 0;
    struct span rest = bytes;
    struct error error;
    enum http1_event event = http1_read(&dial->tunnel_reply, &rest, &error);
    unsigned status = dial->tunnel_reply.head.status;
    if (event == HTTP1_HEAD && status / 100 == 2) {
        secure(dial);
    } else if (event != HTTP1_MORE) {
        if (event == HTTP1_HEAD)
            error_set(&error, status == 407 ? "put the proxy's user and password in its URL" : NULL,
                      "the proxy answered with status %u", status);
        fail_step(dial, ENDING_RESET, "reach", &error);
    }
    return bytes.len - rest.len;
}

static void on_ended(void *owner, enum ending ending, const struct error *error)
{
    fail_step(owner, ending, "reach", error);
}

static const struct stream_listener stream_listener = {.input = on_input, .ended = on_ended, .secured = succeed};

static void on_raced(void *owner, int fd, const struct address *address, int error_number)
{
    struct dial *dial = owner;
    race_free(&dial->race);
    if (fd < 0 && dial->lookup.is_waiting)
        return; /* the other family's addresses are yet to come */
    lookup_cancel(&dial->lookup);
    if (fd < 0) {
        fail_because(dial, error_number == ETIMEDOUT ? ENDING_TIMEOUT : ENDING_RESET, "reach", strerror(error_number));
        return;
    }
    dial->address = *address;
    dial->stream = stream_new(dial->dialer->loop, fd, &stream_listener, dial);
    (needs_tunnel(dial) ? ask_for_tunnel : secure)(dial);
}

bool dialer_find_named(const struct dialer *dialer, const struct host *host, struct address_list *out)
{
    const struct address_list *pinned = map_get(&dialer->pinned, host_view(host));
    if (pinned)
        *out = *pinned;
    else if (host->is_address)
        *out = (struct address_list){{host->address}, 1};
    else if (host_is_localhost(host))
        *out = (struct address_list){{address_from_ipv4(INADDR_LOOPBACK), {.bytes[15] = 1}}, 2};
    return pinned || host->is_address || host_is_localhost(host);
}

static void on_proxy_resolved(struct lookup *lookup, const struct address_list *addresses, const char *cause)
{
    struct dial *dial = CONTAINER_OF(lookup, struct dial, lookup);
    race_free(&dial->race);
    if (addresses->count)
        dial->race = race_new(dial->dialer->loop, addresses, dial->proxy->port, on_raced, dial);
    else
        fail_because(dial, ENDING_RESET, "reach", cause);
}

static void connect_checked(struct dial *dial, const struct address_list *addresses)
{
    struct address_list proxy_addresses;
    if (!dial->proxy) {
        race_free(&dial->race);
        dial->race = race_new(dial->dialer->loop, addresses, dial->destination.port, on_raced, dial);
        return;
    }
    lookup_cancel(&dial->lookup);
    if (dialer_find_named(dial->dialer, &dial->proxy->host, &proxy_addresses)) {
        dial->race = race_new(dial->dialer->loop, &proxy_addresses, dial->proxy->port, on_raced, dial);
    } else {
        dial->lookup.done = on_proxy_resolved;
        resolver_find(dial->dialer->resolver, &dial->proxy->host, &dial->lookup);
    }
}

/* The kernel picks an address as its own source only if it is one of this host's. Nothing is sent. Sets errno. */
static bool find_if_own(const struct address *address, bool *is_own)
{
    union endpoint endpoint = endpoint_make(address, 9);
    CLEANUP(fd_close) int fd = socket(endpoint.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno == EAFNOSUPPORT;
    /* A `blackhole` route gives EINVAL. EACCES may be a `prohibit` route's, but also a security module's. */
    if (connect(fd, &endpoint.any, endpoint_size(&endpoint)) < 0)
        return errno == ENETUNREACH || errno == EHOSTUNREACH || errno == EADDRNOTAVAIL || errno == EINVAL;
    if (getsockname(fd, &endpoint.any, &(socklen_t){sizeof endpoint}) < 0)
        return false;
    struct address source = endpoint_address(&endpoint);
    *is_own = address_equal(&source, address);
    return true;
}

/* Gives why a name may not lead to the address, or NULL if it may. Fails, and sets errno, if that cannot be told. */
static bool find_objection(const struct dialer *dialer, const struct address *address, const char **out)
{
    struct address inner = address_unwrap(address);
    *out = NULL;
    for (size_t i = 0; i < dialer->private_range_count; i++)
        if (address_range_contains(&dialer->private_ranges[i], address) ||
            address_range_contains(&dialer->private_ranges[i], &inner))
            return true;
    bool is_own = false;
    *out = address_special_class(address);
    if (!*out && !find_if_own(&inner, &is_own))
        return false;
    if (is_own)
        *out = "this host's own";
    return true;
}

/* The workload reads this, so it does not learn the address. */
static void refuse_address(struct dial *dial, const char *objection)
{
    struct error error;
    error_set(&error, "pin the name under upstream.hosts, or list its range under upstream.private",
              "%s leads to an address that is not public (%s)", dial->destination.host.text, objection);
    fail(dial, LEG_PRIVATE_ADDRESS, ENDING_RESET, &error);
}

static void on_resolved(struct lookup *lookup, const struct address_list *addresses, const char *cause)
{
    struct dial *dial = CONTAINER_OF(lookup, struct dial, lookup);
    if (addresses->count == 0 && !(dial->proxy && dial->destination.may_resolve_remotely)) {
        fail_because(dial, ENDING_RESET, "resolve", cause);
        return;
    }
    struct address_list checked = {0};
    int error_number = 0;
    for (size_t i = 0; i < addresses->count; i++) {
        const char *objection;
        if (!find_objection(dial->dialer, &addresses->items[i], &objection)) {
            error_number = errno;
        } else if (objection) {
            refuse_address(dial, objection);
            return;
        } else {
            checked.items[checked.count++] = addresses->items[i];
        }
    }
    /* An address that cannot be checked is left out. A corporate proxy is given the name, and might pick that one. */
    if (!error_number || (checked.count && !dial->proxy))
        connect_checked(dial, &checked);
    else if (dial->proxy || !lookup->is_waiting)
        fail_because(dial, ENDING_RESET, "check the address of", strerror(error_number));
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    fail_because(context, ENDING_TIMEOUT, "reach", strerror(ETIMEDOUT));
}

struct dial *dial_start(const struct dialer *dialer, const struct destination *destination, SSL_SESSION **session,
                        const struct dial_listener *listener, void *owner)
{
    struct dial *dial = memory_new(sizeof *dial);
    *dial = (struct dial){.dialer = dialer,
                          .proxy = dialer_proxy_for(dialer, destination),
                          .destination = *destination,
                          .session = session,
                          .listener = listener,
                          .owner = owner,
                          .deadline = loop_timer_new(dialer->loop, on_deadline, dial),
                          .lookup.done = on_resolved};
    loop_run_after(dial->deadline, DIAL_LIMIT_MS);
    struct address_list addresses;
    if (dialer_find_named(dialer, &destination->host, &addresses))
        connect_checked(dial, &addresses);
    else
        resolver_find(dialer->resolver, &destination->host, &dial->lookup);
    return dial;
}

const struct corporate_proxy *dialer_proxy_for(const struct dialer *dialer, const struct destination *destination)
{
    bool is_direct =
        !dialer->proxy || corporate_proxy_is_bypassed(dialer->proxy, &destination->host, destination->port);
    return is_direct ? NULL : dialer->proxy;
}
