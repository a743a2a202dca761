/* What the proxy's modules hold, keep or put on record: all of it at a limit, and not past one. */
#include "gateway/credentials/scrub_history.h"
#include "gateway/credentials/sigv4.h"
#include "gateway/inspect/inspect.h"
#include "gateway/proxy/keying.h"
#include "tests/unit/bounds.h"

enum { KIB = 1024, MIB = 1024 * KIB, SIGNED_AT_S = 1369353600 };

static void note_pause(struct leg *leg, bool is_paused)
{
    *(bool *)leg->owner = is_paused;
}

static bool swallow(UNUSED struct leg *leg, UNUSED struct span bytes)
{
    return true;
}

static const struct leg_ops leg_ops = {.send_data = swallow, .set_paused = note_pause};

/* Three requests make up that size and a byte more. The one that passes the limit is read on, and the next waits. */
static bool held_bodies(size_t size)
{
    struct uploads all = {0};
    bool is_paused[3] = {0};
    struct leg legs[3];
    struct upload uploads[3];
    for (size_t i = 0; i < COUNT(uploads); i++) {
        legs[i] = (struct leg){&leg_ops, .owner = &is_paused[i]};
        uploads[i] = (struct upload){&all, .from = &legs[i]};
    }
    upload_data(&uploads[0], (struct span){arena_alloc(&arena, size, 1), size - 1});
    upload_data(&uploads[1], SPAN("a"));
    upload_data(&uploads[2], SPAN("a"));
    bool is_read_on = !is_paused[2];
    upload_data(&uploads[0], SPAN("a"));
    assert_true(is_paused[0] && !is_paused[1]);
    upload_free(&uploads[0]);
    assert_false(is_paused[2]);
    upload_free(&uploads[1]);
    upload_free(&uploads[2]);
    return is_read_on;
}

static struct lease aws_key(void)
{
    return (struct lease){.parts = {[PART_IDENTITY] = secret_new(SPAN("id")), [PART_SECRET] = secret_new(SPAN("key"))}};
}

static struct sigv4_claim presign(struct http_head *head, size_t expires_s)
{
    *head = (struct http_head){.method = SPAN("PUT")};
    head->target = arena_printf(&arena,
                                "/?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=A/20130524/r/s3/aws4_request"
                                "&X-Amz-Date=20130524T000000Z&X-Amz-SignedHeaders=host&X-Amz-Signature=0"
                                "&X-Amz-Expires=%zu",
                                expires_s);
    struct sigv4_claim claim;
    assert_true(sigv4_claim_read(head, &arena, &claim, &(struct error){0}));
    return claim;
}

static bool presigned_rest(size_t seconds)
{
    struct http_head head;
    struct sigv4_claim claim = presign(&head, seconds);
    CLEANUP(lease_free) struct lease key = aws_key();
    sigv4_sign(&claim, &key, SPAN(""), SIGNED_AT_S, &head, &arena, &(struct sigv4_chain){0});
    return span_contains(head.target, arena_printf(&arena, "X-Amz-Expires=%zu&", seconds));
}

static void on_chunks_failed(UNUSED struct keying *keying, enum reason reason, const struct error *error)
{
    function_called();
    assert_int_equal(reason, REASON_CREDENTIAL_ERROR);
    assert_non_null(strstr(error->cause, "64 MiB"));
}

/* Begins an upload, and gives it up. `total` is what the task's chunks need before that, and then with it. */
static bool begin_chunk(size_t *total)
{
    CLEANUP(policy_free)
    struct policy *policy = load_text("credentials: {a: {aws: {credential-process: [a]}, scope: [a.test]}}");
    CLEANUP(lease_free) struct lease key = aws_key();
    struct proxy proxy = {
        .loop.events = event_base_new(), .keyring = keyring_new(policy), .signed_chunk_bytes = *total};
    keyring_set(proxy.keyring, 0, SPAN("placeholder"), &key);
    struct http_head head;
    struct sigv4_claim claim = presign(&head, 1);
    claim.payload = SIGV4_PAYLOAD_CHUNKED;
    struct leg leg = {.ops = &leg_ops};
    struct keying keying = {&proxy, &(struct judgement){.claim = &claim}, &(struct upload){.from = &leg},
                            .failed = on_chunks_failed};
    keying_sign(&keying, &head);
    bool is_taken = leg_send_data(keying_body_leg(&keying, &leg), padded("ffff;chunk-signature=", 87, "\r\n"));
    if (!is_taken)
        expect_function_call(on_chunks_failed);
    event_base_loop(proxy.loop.events, EVLOOP_NONBLOCK);
    size_t others_bytes = *total;
    *total = proxy.signed_chunk_bytes;
    keying_free(&keying);
    assert_int_equal(proxy.signed_chunk_bytes, others_bytes);
    arena_free(&leg.arena);
    keyring_free(&proxy.keyring);
    event_base_free(proxy.loop.events);
    return is_taken;
}

static bool chunk_memory(size_t size)
{
    size_t own_bytes = 0;
    assert_true(begin_chunk(&own_bytes) && own_bytes);
    return begin_chunk(&(size_t){size - own_bytes});
}

static bool earlier_secrets(size_t count)
{
    CLEANUP(scrub_history_free) struct scrub_history history = {.patterns = scrub_patterns_new()};
    for (size_t i = 0; i < count; i++)
        scrub_history_add(&history, 0, arena_printf(&arena, "rotated-secret-%02zu-end", i));
    CLEANUP(matches_free) struct matches matches = {0};
    scrub_find(history.patterns, SPAN("rotated-secret-00-end"), &matches);
    return matches.count;
}

static struct lease lease_for(uint64_t lifetime_us)
{
    struct lease lease = {.renew_us = LEASE_NEVER, .end_us = LEASE_NEVER};
    lease_limit(&lease, 0, lifetime_us);
    return lease;
}

static bool early_renewal(size_t us)
{
    return lease_for(2 * us).renew_us == us;
}

static bool early_retirement(size_t us)
{
    return lease_for(3 * us).end_us == 2 * us;
}

static bool suggested_path(size_t size)
{
    struct question question;
    struct span request = padded("GET h.test/", strlen("GET h.test") + size, "");
    assert_true(question_parse(request, &arena, &question, &(struct error){0}));
    CLEANUP(buffer_free) struct buffer rule = {0};
    assert_true(decide_suggest(&question.request, &rule));
    return span_equal(buffer_view(&rule), request);
}

/* That many bytes of the list, commas included, stand before the last call's name. */
static bool recorded_tools(size_t start)
{
    static const char call[] = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"";
    CLEANUP(buffer_free) struct buffer batch = {0};
    buffer_append_byte(&batch, '[');
    for (size_t left = start, size; left; left -= size) {
        size = left < 200 ? left : 100;
        buffer_printf(&batch, "%s%s\"}},", call, padded("", size - strlen(","), "").ptr);
    }
    buffer_printf(&batch, "%slast\"}}]", call);

    CLEANUP(policy_free) struct policy *policy = load_text("allow: [{rule: h.test, mcp: {tools: ['*']}}]");
    struct question question;
    struct rule_matches matches = {0};
    struct error error;
    assert_true(question_parse(SPAN("POST h.test/"), &arena, &question, &error));
    assert_false(question_explain(policy, &question, &arena, &matches, &error).reason);
    struct http_head head = {.target = question.request.target, .body = HTTP_BODY_STREAMED};
    http_fields_add(&head.fields, &arena, SPAN("Content-Type"), SPAN("application/json"));
    struct inspection inspection = {&head, &matches, .arena = &arena};
    assert_int_equal(inspect(&inspection, buffer_view(&batch), true, &error), INSPECT_MET);
    return span_ends_with(inspection.tools, SPAN(",last"));
}

static const struct bound bounds[] = {
    {"held_bodies", 64 * MIB, held_bodies},
    {"chunk_memory", 64 * MIB, chunk_memory},
    {"presigned_rest", 300, presigned_rest},
    {"earlier_secrets", 32, earlier_secrets},
    {"early_renewal", 300 * 1000 * 1000, early_renewal},
    {"early_retirement", 60 * 1000 * 1000, early_retirement},
    {"suggested_path", 256, suggested_path},
    {"recorded_tools", 4 * KIB, recorded_tools},
};

int main(void)
{
    return RUN_ROWS(bounds, check_bound);
}
