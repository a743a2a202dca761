#include "gateway/proxy/tunnel.h"

#include <stdlib.h>

#include "base/memory.h"

struct side {
    struct tunnel *tunnel;
    struct side *other;
    struct stream *stream;
    uint64_t *read_bytes;
    enum budget_kind budget;
    bool has_ended;
};

struct tunnel {
    struct proxy *proxy;
    struct side inside, outside;
    struct sender_socket socket;
    struct destination destination;
    struct dial *dial;
    struct account account;
    struct charge charge;
    struct passage passage;
    enum treatment treatment;
};

static void finish(struct tunnel *tunnel, enum ending ending, const char *error)
{
    journal_close(&tunnel->proxy->journal, &tunnel->account, error);
    charge_close(&tunnel->charge);
    passage_close(&tunnel->passage);
    dial_cancel(&tunnel->dial);
    stream_close(&tunnel->inside.stream, ending);
    stream_close(&tunnel->outside.stream, ending);
    free(tunnel);
}

static void overturn(struct tunnel *tunnel, enum reason reason, const char *rule, const struct error *error)
{
    journal_attempt(&tunnel->proxy->journal, &(struct attempt){.event = "connect",
                                                               .of = &tunnel->account,
                                                               .reason = reason,
                                                               .protocol = "tcp",
                                                               .host = host_view(&tunnel->destination.host),
                                                               .port = tunnel->destination.port,
                                                               .rule = rule,
                                                               .socket = tunnel->socket,
                                                               .detail = span_view_string(error->cause)});
}

static size_t on_input(void *owner, struct span bytes)
{
    struct side *side = owner;
    struct limit_hit hit;
    if (!charge_spend(&side->tunnel->charge, side->budget, bytes.len, &hit)) {
        overturn(side->tunnel, hit.reason, hit.rule, &hit.error);
        finish(side->tunnel, ENDING_RESET, hit.error.cause);
        return bytes.len;
    }
    *side->read_bytes += bytes.len;
    stream_write(side->other->stream, bytes);
    if (stream_is_full(side->other->stream))
        stream_pause(side->stream);
    return bytes.len;
}

static void on_drained(void *owner)
{
    stream_resume(((struct side *)owner)->other->stream);
}

static void on_ended(void *owner, enum ending ending, const struct error *error)
{
    struct side *side = owner;
    side->has_ended = true;
    if (ending != ENDING_CLEAN)
        finish(side->tunnel, ENDING_RESET, error->cause);
    else if (side->other->has_ended)
        finish(side->tunnel, ENDING_CLEAN, NULL);
    else if (side->other->stream)
        stream_end_output(side->other->stream);
}

static const struct stream_listener stream_listener = {.input = on_input, .ended = on_ended, .drained = on_drained};

static struct tunnel *tunnel_new(struct proxy *proxy, uint64_t seq)
{
    struct tunnel *tunnel = memory_new(sizeof *tunnel);
    tunnel->proxy = proxy;
    tunnel->inside =
        (struct side){tunnel, &tunnel->outside, .read_bytes = &tunnel->account.sent_bytes, .budget = BUDGET_UPLOAD};
    tunnel->outside = (struct side){tunnel, &tunnel->inside, .read_bytes = &tunnel->account.received_bytes,
                                    .budget = BUDGET_DOWNLOAD};
    journal_open(&proxy->journal, &tunnel->account, seq, NULL);
    return tunnel;
}

static void on_connected(void *owner, struct stream *stream, const struct address *address)
{
    struct tunnel *tunnel = owner;
    tunnel->dial = NULL;
    tunnel->account.address = *address;
    tunnel->account.has_address = true;
    tunnel->outside.stream = stream;
    stream_listen(stream, &stream_listener, &tunnel->outside);
    stream_resume(tunnel->inside.stream);
}

static void on_dial_failed(void *owner, const struct leg_failure *failure)
{
    struct tunnel *tunnel = owner;
    tunnel->dial = NULL;
    if (failure->fault == LEG_PRIVATE_ADDRESS) {
        charge_refund(&tunnel->charge);
        overturn(tunnel, REASON_PRIVATE_ADDRESS, NULL, failure->error);
    }
    finish(tunnel, ENDING_RESET, failure->error->cause);
}

static const struct dial_listener dial_listener = {.connected = on_connected, .failed = on_dial_failed};

static enum treatment decide(const struct tunnel *tunnel, struct verdict *verdict)
{
    return decide_connection(tunnel->proxy->policy, &tunnel->destination.host, tunnel->destination.port, verdict);
}

static void review(struct passage *passage)
{
    struct tunnel *tunnel = CONTAINER_OF(passage, struct tunnel, passage);
    struct verdict verdict;
    if (decide(tunnel, &verdict) == tunnel->treatment)
        passage_open(tunnel->proxy, passage);
    else
        finish(tunnel, ENDING_RESET, "the policy has changed, and no longer allows it");
}

void tunnel_dial(struct proxy *proxy, struct stream *inside, const struct sender_socket *socket,
                 const struct destination *destination, struct charge charge, uint64_t seq)
{
    struct tunnel *tunnel = tunnel_new(proxy, seq);
    tunnel->socket = *socket;
    tunnel->destination = *destination;
    tunnel->charge = charge;
    tunnel->treatment = decide(tunnel, &(struct verdict){0});
    tunnel->passage.review = review;
    passage_open(proxy, &tunnel->passage);
    tunnel->inside.stream = inside;
    stream_listen(inside, &stream_listener, &tunnel->inside);
    stream_pause(inside);
    tunnel->dial = dial_start(&proxy->dialer, destination, NULL, &dial_listener, tunnel);
}

void tunnel_join(struct proxy *proxy, int inside_fd, int outside_fd, uint64_t seq)
{
    struct tunnel *tunnel = tunnel_new(proxy, seq);
    tunnel->inside.stream = stream_new(&proxy->loop, inside_fd, &stream_listener, &tunnel->inside);
    tunnel->outside.stream = stream_new(&proxy->loop, outside_fd, &stream_listener, &tunnel->outside);
}
