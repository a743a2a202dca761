#include "gateway/cli/subscription.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/audit/member.h"
#include "gateway/keeper/control/unix_socket.h"

#define REQUEST "GET /v1/events HTTP/1.1\r\nHost: lychgate\r\n\r\n"

enum { READ_BYTES = 256 << 10, PATIENCE_MS = 15 * 1000 };

bool subscription_receive(struct subscription *subscription, struct error *error)
{
    struct buffer *wire = &subscription->wire;
    ssize_t count = read(subscription->fd, buffer_reserve(wire, READ_BYTES), READ_BYTES);
    if (count < 0 && errno == EAGAIN)
        return true;
    buffer_commit(wire, count > 0 ? count : 0);
    struct span rest = buffer_view(wire);
    enum http1_event event;
    while ((event = http1_read(&subscription->reader, &rest, error)) == HTTP1_HEAD || event == HTTP1_DATA)
        buffer_append(&subscription->text, event == HTTP1_DATA ? subscription->reader.data : SPAN(""));
    buffer_consume(wire, buffer_size(wire) - rest.len);
    return (count > 0 && event == HTTP1_MORE) || error_set(error, NULL, "the gateway has ended its stream of events");
}

bool subscription_open(const char *gateway, struct subscription *out, struct error *error)
{
    out->reader = (struct http1_reader){&out->arena, .is_response = true};
    out->fd = unix_socket_dial_gateway(gateway, error);
    if (out->fd < 0)
        return false;
    if (!fd_write_all(out->fd, SPAN(REQUEST)))
        return error_set_errno(error, "see that `lychgate serve` is well", "cannot reach the gateway at %s", gateway);
    error_set(error, "see that `lychgate serve` is well", "the gateway at %s does not answer", gateway);
    while (!out->reader.head.status && poll(&(struct pollfd){out->fd, POLLIN, 0}, 1, PATIENCE_MS) == 1 &&
           subscription_receive(out, error))
        continue;
    struct span body = buffer_view(&out->text);
    if (out->reader.head.status == 200)
        return true;
    json_auto_t *answer = json_loadb(body.ptr, body.len, 0, NULL);
    const json_t *failure = json_object_get(answer, "error");
    return failure && error_set(error, member_text(failure, "fix"), "%s", member_text(failure, "message"));
}

bool subscription_next(struct subscription *subscription, struct span *task, struct span *record)
{
    for (size_t size; (size = span_find(buffer_view(&subscription->text), SPAN("\n\n"))) != SPAN_NOT_FOUND;) {
        struct span lines = span_first(buffer_view(&subscription->text), size), line;
        buffer_consume(&subscription->text, size + strlen("\n\n"));
        *task = SPAN("");
        while (span_next(&lines, '\n', &line)) {
            if (span_drop_prefix(&line, SPAN("id: ")))
                *task = span_first(line, span_find_byte(line, '/'));
            *record = line;
            if (span_drop_prefix(record, SPAN("data: ")))
                return true;
        }
    }
    return false;
}

void subscription_close(struct subscription *subscription)
{
    fd_close(&subscription->fd);
    buffer_free(&subscription->wire);
    buffer_free(&subscription->text);
    arena_free(&subscription->arena);
}
