#include "gateway/proxy/dns.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/sandbox_link.h"
#include "gateway/proxy/dns_message.h"
#include "gateway/proxy/noticeboard.h"

enum { DATAGRAM_BYTES = 1500, DATAGRAMS_PER_TURN = 64, CONTROL_BYTES = 128, LENGTH_WIDTH = 2 };

/* "_http._tcp.example.com" asks about example.com. */
static struct span subject_of(const struct dns_query *query)
{
    struct span name = {query->name, query->name_len}, label;
    bool names_a_service = query->type == DNS_TYPE_SRV || query->type == DNS_TYPE_SVCB || query->type == DNS_TYPE_HTTPS;
    for (int i = 0; names_a_service && i < 2 && span_starts_with(name, SPAN("_")); i++)
        span_next(&name, '.', &label);
    return name;
}

static bool is_reverse_lookup(const struct dns_query *query, const struct host *host)
{
    return query->type == DNS_TYPE_PTR && (span_ends_with(host_view(host), SPAN(".in-addr.arpa")) ||
                                           span_ends_with(host_view(host), SPAN(".ip6.arpa")));
}

/* A denied name gets an address too, so that an HTTP client goes on to hear why it is refused. */
static void answer_host(struct proxy *proxy, const struct dns_query *query, const struct host *host,
                        struct attempt *attempt, struct buffer *out)
{
    struct verdict verdict =
        noticeboard_is_at(proxy, host) ? (struct verdict){.rule = ATTACHMENT_RULE} : decide_name(proxy->policy, host);
    /* The hosts file has only an IPv4 address for the sandbox's own name, so clients ask here for the rest. */
    bool is_local = host_is_localhost(host) || (!verdict.rule && span_equal(host_view(host), SPAN(SANDBOX_HOST_NAME)));
    attempt->is_observed = verdict.reason == REASON_NOT_ALLOWED && !is_reverse_lookup(query, host) &&
                           decide_is_observed(proxy->policy, host, 0);
    attempt->reason = is_local || attempt->is_observed ? REASON_NONE : verdict.reason;
    attempt->rule = verdict.rule;
    attempt->is_quiet = attempt->reason && (verdict.is_quiet || is_reverse_lookup(query, host));
    if (query->name_len == host->len)
        attempt->host = host_view(host);

    struct address address = address_from_ipv4(INADDR_LOOPBACK);
    if (query->type != DNS_TYPE_A || host->is_address)
        dns_write_answer(out, query, DNS_OK, NULL);
    else if (is_local || names_assign(proxy->names, host, !attempt->reason, &address))
        dns_write_answer(out, query, DNS_OK, &address);
    else
        dns_write_answer(out, query, DNS_SERVER_FAILURE, NULL);
}

static void answer(struct proxy *proxy, const struct sender_socket *socket, struct span message, struct buffer *out)
{
    struct dns_query query;
    struct host host;
    struct error error;
    bool is_query = dns_parse_query(message, &query, &error);
    struct attempt attempt = {.event = "dns",
                              .reason = REASON_MALFORMED,
                              .socket = *socket,
                              .host = {query.name, query.name_len},
                              .type = dns_type_name(query.type, (char[DNS_TYPE_TEXT_BYTES]){0})};
    if (is_query && host_parse(subject_of(&query), &host, &error)) {
        answer_host(proxy, &query, &host, &attempt, out);
    } else {
        attempt.detail = span_view_string(error.cause);
        dns_write_answer(out, &query, is_query ? DNS_NO_SUCH_NAME : DNS_FORMAT_ERROR, NULL);
    }

    CLEANUP(buffer_free) struct buffer rule = {0};
    if (attempt.reason == REASON_NOT_ALLOWED && !attempt.is_quiet &&
        decide_suggest(&(struct rule_request){.host = &host, .port = scheme_default_port(SCHEME_HTTPS)}, &rule))
        attempt.suggest = buffer_view(&rule);
    journal_attempt(&proxy->journal, &attempt);
}

static void on_datagrams(int fd, UNUSED short what, void *context)
{
    struct proxy *proxy = context;
    CLEANUP(buffer_free) struct buffer reply = {0};
    for (int i = 0; i < DATAGRAMS_PER_TURN; i++) {
        char bytes[DATAGRAM_BYTES];
        _Alignas(struct cmsghdr) char control[CONTROL_BYTES];
        union endpoint sender;
        struct iovec part = {bytes, sizeof bytes};
        struct msghdr message = {.msg_name = &sender,
                                 .msg_namelen = sizeof sender,
                                 .msg_iov = &part,
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
        ssize_t size = recvmsg(fd, &message, 0);
        if (size < 0)
            return;
        buffer_clear(&reply);
        answer(proxy, &(struct sender_socket){IPPROTO_UDP, .port = endpoint_port(&sender)}, (struct span){bytes, size},
               &reply);
        part = (struct iovec){(void *)buffer_view(&reply).ptr, buffer_size(&reply)};
        sendmsg(fd, &message, 0);
    }
}

void dns_serve_datagrams(struct proxy *proxy, int fd)
{
    event_add(memory_require(event_new(proxy->loop.events, fd, EV_READ | EV_PERSIST, on_datagrams, proxy)), NULL);
}

struct dns_connection {
    struct proxy *proxy;
    struct sender_socket socket;
    struct stream *stream;
};

static size_t on_input(void *owner, struct span bytes)
{
    struct dns_connection *connection = owner;
    CLEANUP(buffer_free) struct buffer reply = {0};
    for (struct cursor cursor = {.rest = bytes};;) {
        size_t taken = bytes.len - cursor.rest.len;
        struct span message = cursor_counted(&cursor, LENGTH_WIDTH);
        if (stream_is_full(connection->stream))
            stream_pause(connection->stream);
        if (cursor.failed || stream_is_full(connection->stream))
            return taken;
        buffer_clear(&reply);
        answer(connection->proxy, &connection->socket, message, &reply);
        char length[LENGTH_WIDTH] = {(char)(buffer_size(&reply) >> 8), (char)buffer_size(&reply)};
        stream_write(connection->stream, (struct span){length, sizeof length});
        stream_write(connection->stream, buffer_view(&reply));
    }
}

static void on_drained(void *owner)
{
    stream_resume(((struct dns_connection *)owner)->stream);
}

static void on_ended(void *owner, UNUSED enum ending ending, UNUSED const struct error *error)
{
    stream_close(&((struct dns_connection *)owner)->stream, ENDING_CLEAN);
    free(owner);
}

static const struct stream_listener stream_listener = {.input = on_input, .ended = on_ended, .drained = on_drained};

void dns_serve_connection(struct proxy *proxy, int fd, const struct sender_socket *socket)
{
    struct dns_connection *connection = memory_new(sizeof *connection);
    *connection = (struct dns_connection){proxy, *socket, stream_new(&proxy->loop, fd, &stream_listener, connection)};
}
