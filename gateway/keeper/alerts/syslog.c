/* Sends alerts as RFC 5424 messages: to a local socket, over UDP, or over TCP with RFC 6587's octet counting. */
#include <errno.h>
#include <poll.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "gateway/audit/dump.h"
#include "gateway/audit/member.h"
#include "gateway/keeper/alerts/sink.h"

enum { DATAGRAM_MAX_BYTES = 65000, BOUNCE_MS = 20, BOUNCE_SPACING_US = 1100 * 1000, CLOSE_MS = 1000 };

static const int priorities[] = {[SEVERITY_INFO] = LOG_INFO,
                                 [SEVERITY_LOW] = LOG_NOTICE,
                                 [SEVERITY_MEDIUM] = LOG_WARNING,
                                 [SEVERITY_HIGH] = LOG_ERR};

static bool prepare(struct sink *sink, struct error *error)
{
    const char *path = sink->receiver->syslog.socket;
    if (!path)
        return true;
    struct route route = view_trace(sink->setting->view, path);
    const struct sandbox_mount *mount = view_find_changing(sink->setting->view, &route);
    return !mount || error_set(error, "move it out of the mount, or mount that read-only",
                               "a task can replace the socket %s through the rw mount %s", path, mount->source);
}

/* A field of the header is printable ASCII with no space, or else a dash. */
static const char *header_field(const json_t *alert, const char *key)
{
    const char *text = member_text(alert, key);
    for (const char *byte = text; *byte; byte++)
        if (*byte <= ' ' || *byte > '~')
            return "-";
    return text[0] ? text : "-";
}

static void append_message(const json_t *alert, struct buffer *out)
{
    buffer_printf(out, "<%d>1 %s %.255s lychgate %.128s %.32s - ", LOG_AUTHPRIV | priorities[alert_severity(alert)],
                  header_field(alert, "time"), header_field(alert, "machine"), header_field(alert, "task"),
                  header_field(alert, "event"));
    dump_append(out, alert);
}

/* The protocol has no acknowledgement. The best sign of a loss is a datagram that bounces, or a connection that is
 * reset where a server that has read everything would close it. */
static bool seems_received(int fd, bool is_tcp)
{
    if (is_tcp && shutdown(fd, SHUT_WR) < 0)
        return false;
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, is_tcp ? CLOSE_MS : BOUNCE_MS) <= 0 || read(fd, &(char){0}, 1) >= 0;
}

/* Sets errno on failure. */
static bool send_to(const struct sockaddr *address, socklen_t size, bool is_tcp, const json_t *alerts)
{
    CLEANUP(fd_close) int fd = socket(address->sa_family, (is_tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_CLOEXEC, 0);
    struct timeval limit = {.tv_sec = SINK_LIMIT_S};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) < 0 || connect(fd, address, size) < 0)
        return false;
    for (size_t i = 0; i < json_array_size(alerts); i++) {
        CLEANUP(buffer_free) struct buffer message = {0}, frame = {0};
        append_message(json_array_get(alerts, i), &message);
        if (is_tcp)
            buffer_printf(&frame, "%zu ", buffer_size(&message));
        buffer_append(&frame, span_first(buffer_view(&message), is_tcp ? SIZE_MAX : DATAGRAM_MAX_BYTES));
        if (write(fd, buffer_view(&frame).ptr, buffer_size(&frame)) != (ssize_t)buffer_size(&frame))
            return false;
    }
    return address->sa_family == AF_UNIX || seems_received(fd, is_tcp);
}

struct search {
    struct lookup lookup;
    struct address_list found;
    struct error *error;
};

static void on_resolved(struct lookup *lookup, const struct address_list *addresses, const char *cause)
{
    struct search *search = CONTAINER_OF(lookup, struct search, lookup);
    search->found = *addresses;
    if (!addresses->count)
        error_set(search->error, NULL, "cannot resolve the server's name: %s", cause);
}

static bool send_over_network(struct sink *sink, const json_t *alerts, struct error *error)
{
    const struct syslog_address *server = &sink->receiver->syslog;
    struct search search = {.lookup.done = on_resolved, .error = error};
    if (!sink_go_online(sink, error))
        return false;
    if (!dialer_find_named(&sink->dialer, &server->host, &search.found))
        resolver_find(sink->dialer.resolver, &server->host, &search.lookup);
    while (search.lookup.is_waiting)
        event_base_loop(sink->loop.events, EVLOOP_ONCE);
    /* Linux bounces one datagram a second, so a quicker retry would seem to have arrived. */
    uint64_t waited_us = clock_steady_us() - sink->bounced_us;
    if (waited_us < BOUNCE_SPACING_US)
        usleep(BOUNCE_SPACING_US - waited_us);
    for (size_t i = 0; i < search.found.count; i++) {
        union endpoint endpoint = endpoint_make(&search.found.items[i], server->port);
        if (send_to(&endpoint.any, endpoint_size(&endpoint), server->is_tcp, alerts))
            return true;
        sink->bounced_us = server->is_tcp ? 0 : clock_steady_us();
        errno = errno == EINPROGRESS || errno == EAGAIN ? ETIMEDOUT : errno;
        error_set_errno(error, NULL, "cannot reach %s, port %u", server->host.text, server->port);
    }
    return false;
}

static bool send_locally(const char *path, const json_t *alerts, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path, strlen(path) + 1);
    return send_to((struct sockaddr *)&address, sizeof address, false, alerts) ||
           error_set_errno(error, NULL, "cannot write to %s", path);
}

static enum sink_result send_alerts(struct sink *sink, const json_t *alerts, struct error *error)
{
    const char *path = sink->receiver->syslog.socket;
    return (path ? send_locally(path, alerts, error) : send_over_network(sink, alerts, error)) ? SINK_DELIVERED
                                                                                               : SINK_FAILED;
}

const struct sink_kind syslog_sink = {prepare, send_alerts};
