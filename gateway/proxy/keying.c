#include "gateway/proxy/keying.h"

#include "base/clock.h"
#include "base/memory.h"
#include "gateway/credentials/sigv4_chunks.h"

enum { HASHED_MAX_BYTES = 32 << 20, WAITING_MAX_BYTES = 64 << 10, TASK_MAX_CHUNK_BYTES = 64 << 20 };

struct chunk_leg {
    struct leg leg, *server;
    struct keying *keying;
    struct sigv4_chunks chunks;
    size_t counted_bytes;

    /* A leg tells of its failure from the loop. */
    struct event *failure;
    enum reason reason;
    struct error error;
};

static void on_lease(struct lease_waiter *waiter, const struct error *failure)
{
    struct keying *keying = CONTAINER_OF(waiter, struct keying, waiter);
    if (failure)
        keying->failed(keying, REASON_CREDENTIAL_ERROR, failure);
    else
        keying->ready(keying);
}

/* Whether the whole body is there to be hashed. */
static bool gather_body(struct keying *keying, struct http_head *request)
{
    struct upload *upload = keying->upload;
    if ((request->body == HTTP_BODY_SIZED ? request->body_bytes : buffer_size(&upload->held)) > HASHED_MAX_BYTES) {
        struct error error;
        error_set(&error, "send the body's hash in X-Amz-Content-Sha256",
                  "the signature needs the body's hash, and the body is larger than %d MiB", HASHED_MAX_BYTES >> 20);
        keying->failed(keying, REASON_MALFORMED, &error);
        return false;
    }
    bool is_whole = upload->has_ended || request->body == HTTP_BODY_NONE;
    if (!is_whole)
        upload_invite(upload, request);
    return is_whole;
}

void keying_advance(struct keying *keying, struct http_head *request)
{
    const struct sigv4_claim *claim = keying->judgement->claim;
    struct upload *upload = keying->upload;
    /* The body comes first, since a lease could run out while a slow one arrives. */
    if (claim && claim->payload == SIGV4_PAYLOAD_HASHED && !gather_body(keying, request))
        return;
    keying->waiter.done = on_lease;
    if (!keying->waiter.missing && leases_check(keying->proxy->leases, keying->judgement->credentials, &keying->waiter))
        keying->ready(keying);
    else if (buffer_size(&upload->held) > WAITING_MAX_BYTES && !upload->has_ended)
        leg_set_paused(upload->from, true);
}

static void on_failure(UNUSED int fd, UNUSED short what, void *context)
{
    struct chunk_leg *leg = context;
    struct error error = leg->error; /* the owner frees the leg, and then puts this on record */
    leg->keying->failed(leg->keying, leg->reason, &error);
}

static bool fail_soon(struct chunk_leg *leg, enum reason reason)
{
    leg->reason = reason;
    loop_run_soon(leg->failure);
    return false;
}

static bool count_memory(struct chunk_leg *leg, size_t bytes)
{
    size_t *total = &leg->keying->proxy->signed_chunk_bytes;
    *total += bytes - leg->counted_bytes;
    bool has_grown = bytes > leg->counted_bytes;
    leg->counted_bytes = bytes;
    return !has_grown || *total <= TASK_MAX_CHUNK_BYTES ||
           error_set(&leg->error, "run fewer uploads at once", "the task's signed chunks need more than %d MiB",
                     TASK_MAX_CHUNK_BYTES >> 20);
}

static bool send_data(struct leg *outer, struct span bytes)
{
    struct chunk_leg *leg = CONTAINER_OF(outer, struct chunk_leg, leg);
    CLEANUP(buffer_free) struct buffer signed_anew = {0};
    if (leg->reason)
        return false;
    if (!sigv4_chunks_feed(&leg->chunks, bytes, &signed_anew, &leg->error))
        return fail_soon(leg, REASON_MALFORMED);
    if (!count_memory(leg, leg->chunks.held.capacity))
        return fail_soon(leg, REASON_CREDENTIAL_ERROR);
    return leg_send_data(leg->server, buffer_view(&signed_anew));
}

static void send_end(struct leg *outer, const struct http_fields *trailers)
{
    struct chunk_leg *leg = CONTAINER_OF(outer, struct chunk_leg, leg);
    if (leg->reason)
        return;
    if (sigv4_chunks_end(&leg->chunks, &leg->error))
        leg_send_end(leg->server, trailers);
    else
        fail_soon(leg, REASON_MALFORMED);
}

/* An upload only sends. */
static const struct leg_ops chunk_ops = {.send_data = send_data, .send_end = send_end};

void keying_sign(struct keying *keying, struct http_head *request)
{
    const struct judgement *judgement = keying->judgement;
    if (!judgement->claim)
        return;
    CLEANUP(sigv4_chain_wipe) struct sigv4_chain chain = {0};
    sigv4_sign(judgement->claim, keyring_lease(keying->proxy->keyring, judgement->signer),
               buffer_view(&keying->upload->held), clock_wall_us() / 1000 / 1000, request, &keying->upload->from->arena,
               &chain);
    if (judgement->claim->payload != SIGV4_PAYLOAD_CHUNKED)
        return;
    struct chunk_leg *leg = keying->chunk_leg = memory_new(sizeof *leg);
    leg->leg.ops = &chunk_ops;
    leg->keying = keying;
    leg->chunks.chain = chain;
    leg->failure = loop_timer_new(&keying->proxy->loop, on_failure, leg);
}

struct leg *keying_body_leg(struct keying *keying, struct leg *server)
{
    if (!keying->chunk_leg)
        return server;
    keying->chunk_leg->server = server;
    return &keying->chunk_leg->leg;
}

void keying_free(struct keying *keying)
{
    leases_cancel(keying->proxy->leases, &keying->waiter);
    if (!keying->chunk_leg)
        return;
    keying->proxy->signed_chunk_bytes -= keying->chunk_leg->counted_bytes;
    event_free(keying->chunk_leg->failure);
    sigv4_chunks_free(&keying->chunk_leg->chunks);
    memory_free(&keying->chunk_leg);
}
