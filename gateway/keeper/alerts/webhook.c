/* Posts alerts to a URL, signed as Standard Webhooks specifies. */
#include <inttypes.h>
#include <openssl/hmac.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/memory.h"
#include "gateway/audit/digest.h"
#include "gateway/audit/dump.h"
#include "gateway/keeper/alerts/formats.h"
#include "gateway/keeper/alerts/sink.h"
#include "gateway/keeper/post.h"

enum { ID_BYTES = 16 };

static bool read_text(struct sink *sink, const struct receiver_text *text, struct span *out, struct error *error)
{
    *out = span_view_string(text->text);
    return text->text || sink_read_secret(sink, &text->source, out, error);
}

static bool read_key(struct sink *sink, struct error *error)
{
    struct span text;
    if (!sink_read_secret(sink, &sink->receiver->key, &text, error))
        return false;
    span_drop_prefix(&text, SPAN("whsec_"));
    CLEANUP(buffer_wipe) struct buffer key = {0};
    if (!base64_decode(&key, text) || !buffer_size(&key))
        return error_set(error, "make one with: echo whsec_$(openssl rand -base64 32)",
                         "the signing key is not whsec_ and Base64");
    sink->key = arena_copy(sink->setting->view->arena, buffer_view(&key));
    return true;
}

static bool prepare(struct sink *sink, struct error *error)
{
    const struct receiver *receiver = sink->receiver;
    struct arena *arena = sink->setting->view->arena;
    struct span text;
    if (!read_text(sink, &receiver->url, &text, error) || !receiver_parse_url(receiver, text, arena, &sink->url, error))
        return false;
    http_fields_add(&sink->fields, arena, SPAN("Host"), sink->url.authority);
    http_fields_add(&sink->fields, arena, SPAN("User-Agent"), SPAN("lychgate"));
    http_fields_add(&sink->fields, arena, SPAN("Content-Type"), SPAN("application/json"));
    for (size_t i = 0; i < receiver->header_count; i++) {
        if (!read_text(sink, &receiver->headers[i], &text, error))
            return false;
        http_fields_set(&sink->fields, arena, span_view_string(receiver->headers[i].name), text);
    }
    if (receiver->token.place) {
        if (!sink_read_secret(sink, &receiver->token, &text, error))
            return false;
        http_fields_set(&sink->fields, arena, SPAN("Authorization"),
                        arena_printf(arena, "%s %.*s", format_token_scheme(receiver->format), SPAN_ARG(text)));
    }
    return !receiver->key.place || read_key(sink, error);
}

/* The same for every attempt, so that a receiver can tell a repeat. Each alert holds its record's hash. */
static struct span name_message(const json_t *alerts, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer text = {0}, id = {0};
    char hash[CHAIN_HASH_BYTES];
    dump_append(&text, alerts);
    audit_digest(buffer_view(&text), hash);
    hex_encode(&id, (struct span){hash, ID_BYTES});
    return arena_printf(arena, "msg_%s", buffer_view_string(&id));
}

static void sign(struct span key, struct span id, struct span body, struct http_fields *fields, struct arena *arena)
{
    struct span time = arena_printf(arena, "%" PRIu64, clock_wall_us() / 1000 / 1000);
    http_fields_add(fields, arena, SPAN("webhook-id"), id);
    http_fields_add(fields, arena, SPAN("webhook-timestamp"), time);
    if (!key.len)
        return;
    struct span content = arena_printf(arena, "%s.%s.%.*s", id.ptr, time.ptr, SPAN_ARG(body));
    uint8_t mac[CHAIN_HASH_BYTES];
    memory_require(HMAC(EVP_sha256(), key.ptr, (int)key.len, (const uint8_t *)content.ptr, content.len, mac, NULL));
    CLEANUP(buffer_free) struct buffer digits = {0};
    base64_encode(&digits, (struct span){(const char *)mac, sizeof mac});
    http_fields_add(fields, arena, SPAN("webhook-signature"),
                    arena_printf(arena, "v1,%s", buffer_view_string(&digits)));
}

static enum sink_result send_alerts(struct sink *sink, const json_t *alerts, struct error *error)
{
    if (!sink_go_online(sink, error))
        return SINK_FAILED;
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(buffer_free) struct buffer body = {0};
    format_append(sink->receiver->format, alerts, &body);
    struct http_head head = {.method = SPAN("POST"),
                             .target = sink->url.target,
                             .fields = http_fields_copy(&sink->fields, &arena),
                             .body = HTTP_BODY_SIZED,
                             .body_bytes = buffer_size(&body)};
    http_fields_add(&head.fields, &arena, SPAN("Content-Length"), arena_printf(&arena, "%zu", buffer_size(&body)));
    sign(sink->key, name_message(alerts, &arena), buffer_view(&body), &head.fields, &arena);

    struct post post = {&sink->url, &head, buffer_view(&body), SINK_LIMIT_S};
    struct post_answer answer;
    if (!post_and_wait(&sink->loop, sink->pool, &post, &arena, &answer, error) && answer.status < 200)
        return SINK_FAILED;
    if (answer.status / 100 == 2)
        return SINK_DELIVERED;
    error_set(error, NULL, "%s answered with status %u", sink->url.host.text, answer.status);
    return answer.status == 400 || answer.status == 413 || answer.status == 422 ? SINK_REFUSED : SINK_FAILED;
}

const struct sink_kind webhook_sink = {prepare, send_alerts};
