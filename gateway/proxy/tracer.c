#include "gateway/proxy/tracer.h"

#include <poll.h>

#include "base/clock.h"
#include "base/file.h"

enum { PATIENCE_MS = 250, FRESH_US = 100 * 1000 };

static bool is_same(const struct sender_socket *a, const struct sender_socket *b)
{
    return a->protocol == b->protocol && a->port == b->port && a->destination_port == b->destination_port &&
           address_equal(&a->destination, &b->destination);
}

/* The shim may itself be waiting for us to read its other channel, so the wait has an end. */
static bool hear(struct tracer *tracer, int patience_ms)
{
    if (poll(&(struct pollfd){tracer->channel, POLLIN, 0}, 1, patience_ms) != 1)
        return false;
    CLEANUP(parcel_free) struct parcel answer = {0};
    if (parcel_poll(tracer->channel, SENDER_PARCEL_MAX_BYTES, &answer) != PARCEL_READY) {
        fd_close(&tracer->channel);
        return false;
    }
    tracer->is_answer_owed = false;
    tracer->sender = sender_unpack(&answer);
    return true;
}

static bool ask_anew(struct tracer *tracer, const struct sender_socket *socket, uint64_t now_us)
{
    if (!sender_may_search(&tracer->allowance, now_us) || (tracer->is_answer_owed && !hear(tracer, 0)))
        return false;
    CLEANUP(parcel_free) struct parcel question = {0};
    parcel_add_value(&question, socket, sizeof *socket);
    tracer->is_answer_owed = parcel_send(tracer->channel, &question, &(struct error){0});
    bool is_answered = tracer->is_answer_owed && hear(tracer, PATIENCE_MS);
    uint64_t end_us = clock_steady_us();
    sender_charge(&tracer->allowance, now_us, end_us);
    tracer->socket = *socket;
    tracer->stale_us = is_answered ? end_us + FRESH_US : 0;
    return is_answered;
}

const struct sender *tracer_ask(struct tracer *tracer, const struct sender_socket *socket)
{
    if (tracer->channel < 0 || !socket->protocol)
        return NULL;
    uint64_t now_us = clock_steady_us();
    bool is_known = (now_us < tracer->stale_us && is_same(socket, &tracer->socket)) || ask_anew(tracer, socket, now_us);
    return is_known && tracer->sender.pid ? &tracer->sender : NULL;
}
