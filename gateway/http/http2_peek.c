#include "gateway/http/http2_peek.h"

#include "base/memory.h"
#include "gateway/http/http2_head.h"

/* Each new piece has all of it read again. */
enum { MAX_START_BYTES = 16 * 1024 };

struct peek {
    struct http_head *head;
    struct arena *arena;
    size_t head_bytes;
    int32_t id; /* of the request, once its head is whole */
    bool has_failed;
};

bool http2_sniff(struct span start)
{
    return span_starts_with(start, SPAN("PRI "));
}

static int on_field(UNUSED nghttp2_session *session, UNUSED const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_size, const uint8_t *value, size_t value_size, UNUSED uint8_t flags, void *context)
{
    struct peek *peek = context;
    if (peek->id)
        return 0;
    struct http_field field = {{(const char *)name, name_size}, {(const char *)value, value_size}};
    peek->head_bytes += name_size + value_size;
    bool is_taken =
        peek->head_bytes <= HTTP_MAX_HEAD_BYTES && http2_head_add(peek->head, peek->arena, field, &(struct error){0});
    return is_taken ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
}

static int on_frame(UNUSED nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct peek *peek = context;
    if (frame->hd.type == NGHTTP2_HEADERS && !peek->id)
        peek->id = frame->hd.stream_id;
    return 0;
}

static nghttp2_session *read_start(struct span start, struct peek *peek)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(memory_require(callbacks), on_field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session *session = NULL;
    nghttp2_session_server_new(&session, callbacks, peek);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(memory_require(session), NGHTTP2_FLAG_NONE, NULL, 0);
    start = span_first(start, MAX_START_BYTES);
    peek->has_failed = nghttp2_session_mem_recv(session, (const uint8_t *)start.ptr, start.len) < 0;
    return session;
}

enum http1_event http2_peek(struct span start, struct http_head *head, struct arena *arena, struct error *error)
{
    struct peek peek = {.head = head, .arena = arena};
    nghttp2_session_del(read_start(start, &peek));
    if (peek.id)
        return HTTP1_HEAD;
    error_set(error, NULL, "no valid HTTP/2 request is in the first 16 KiB");
    return peek.has_failed || start.len >= MAX_START_BYTES ? HTTP1_ERROR : HTTP1_MORE;
}

void http2_peek_answer(struct span start, const struct http_head *response, struct buffer *out)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct http_head request = {0};
    struct peek peek = {.head = &request, .arena = &arena};
    nghttp2_session *session = read_start(start, &peek);
    struct http_head head = *response;
    head.fields = http_fields_copy(&response->fields, &arena);
    http_fields_remove(&head.fields, SPAN("Content-Length"));
    struct http2_list list = http2_list_head(&head, false, &arena);
    if (!peek.has_failed && nghttp2_submit_response(session, peek.id, list.items, list.count, NULL) == 0) {
        const uint8_t *bytes;
        for (ssize_t size; (size = nghttp2_session_mem_send(session, &bytes)) > 0;)
            buffer_append(out, (struct span){(const char *)bytes, size});
    }
    nghttp2_session_del(session);
}
