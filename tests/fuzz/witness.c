#include "tests/fuzz/witness.h"

#include <http_parser.h>

#include "gateway/http/http1_writer.h"
#include "gateway/http/syntax.h"
#include "tests/fuzz/fuzz.h"

struct testimony {
    struct message message;
    struct http_fields *section;
    struct arena arena;
    size_t begun, completed;
    void (*show)(void *context, const struct http_head *head); /* or NULL */
    void *context;
};

/* As HTTP/1.1, framed as a connection would. */
static void message_write(const struct message *message, struct buffer *out)
{
    const struct http_head *head = &message->head;
    struct span body = buffer_view(&message->body);
    struct http1_framing framing = {
        .is_chunked = head->body == HTTP_BODY_STREAMED && !head->ends_with_connection,
        .says_empty = head->body == HTTP_BODY_NONE && head->status &&
                      !http_response_is_bodiless(head->status, message->answers_head) &&
                      !http_fields_find(&head->fields, SPAN("Content-Length")),
    };
    http1_write_head(out, head, framing);
    if (framing.is_chunked && body.len)
        buffer_append(out, http1_chunk_start(body.len, (char[HTTP1_CHUNK_START_BYTES]){0}));
    buffer_append(out, body);
    if (framing.is_chunked) {
        buffer_append(out, body.len ? SPAN("\r\n") : SPAN(""));
        http1_write_last_chunk(out, &message->trailers);
    }
}

static void describe_text(struct span text, struct buffer *out)
{
    buffer_append_decimal(out, text.len);
    buffer_append_byte(out, ':');
    buffer_append(out, text);
    buffer_append_byte(out, ' ');
}

static void describe_fields(const struct http_fields *fields, struct buffer *out)
{
    for (size_t i = 0; i < fields->count; i++) {
        describe_text(fields->items[i].name, out);
        describe_text(fields->items[i].value, out);
    }
    buffer_append_byte(out, '|');
}

void message_describe(const struct message *message, struct buffer *out)
{
    describe_text(message->head.method, out);
    describe_text(message->head.target, out);
    buffer_append_decimal(out, message->head.status);
    buffer_append_byte(out, ' ');
    describe_text(message->head.phrase, out);
    describe_text(message->head.upgrade, out);
    describe_fields(&message->head.fields, out);
    describe_text(buffer_view(&message->body), out);
    describe_fields(&message->trailers, out);
}

static struct message *heard(http_parser *parser)
{
    return &((struct testimony *)parser->data)->message;
}

static int on_begin(http_parser *parser)
{
    struct testimony *testimony = parser->data;
    testimony->begun++;
    testimony->message.head = (struct http_head){0};
    testimony->section = &testimony->message.head.fields;
    return 0;
}

static int on_target(http_parser *parser, const char *bytes, size_t size)
{
    heard(parser)->head.target = (struct span){bytes, size};
    heard(parser)->head.method = span_view_string(http_method_str(parser->method));
    return 0;
}

static int on_phrase(http_parser *parser, const char *bytes, size_t size)
{
    heard(parser)->head.phrase = (struct span){bytes, size};
    return 0;
}

static int on_name(http_parser *parser, const char *bytes, size_t size)
{
    struct testimony *testimony = parser->data;
    http_fields_add(testimony->section, &testimony->arena, (struct span){bytes, size}, SPAN(""));
    return 0;
}

static int on_value(http_parser *parser, const char *bytes, size_t size)
{
    struct http_fields *section = ((struct testimony *)parser->data)->section;
    section->items[section->count - 1].value = (struct span){bytes, size};
    return 0;
}

/* The result says that no body follows, which this parser leaves to its user (RFC 9112, section 6.3). */
static int on_head(http_parser *parser)
{
    struct testimony *testimony = parser->data;
    struct http_head *head = &testimony->message.head;
    testimony->section = &testimony->message.trailers;
    head->status = parser->status_code;
    head->upgrade = parser->upgrade ? http_fields_value(&head->fields, SPAN("Upgrade")) : SPAN("");
    http_drop_hop_fields(&head->fields);
    if (testimony->show)
        testimony->show(testimony->context, head);
    return head->status &&
           (testimony->message.answers_head || head->status < 200 || head->status == 204 || head->status == 304);
}

static int on_body(http_parser *parser, const char *bytes, size_t size)
{
    buffer_append(&heard(parser)->body, (struct span){bytes, size});
    return 0;
}

static int on_complete(http_parser *parser)
{
    ((struct testimony *)parser->data)->completed++;
    return 0;
}

static const http_parser_settings settings = {on_begin, on_target, on_phrase,   on_name, on_value,
                                              on_head,  on_body,   on_complete, NULL,    NULL};

/* The witness knows only a list of methods. */
static struct span known_method(struct span method)
{
    for (enum http_method known = HTTP_DELETE; known <= HTTP_SOURCE; known++)
        if (span_equal(method, span_view_string(http_method_str(known))))
            return method;
    return method.len ? SPAN("REPORT") : method;
}

/* The witness takes any name that starts as Transfer-Encoding does for that header. */
static bool is_misleading(struct span wire)
{
    struct span start = SPAN("\nTransfer-Encoding");
    for (; wire.len > start.len; wire = span_skip(wire, 1))
        if (wire.ptr[0] == '\n' && span_starts_with_nocase(wire, start) && wire.ptr[start.len] != ':')
            return true;
    return false;
}

static void testimony_free(struct testimony *testimony)
{
    buffer_free(&testimony->message.body);
    arena_free(&testimony->arena);
}

void witness_read_requests(struct span wire, void (*show)(void *context, const struct http_head *head), void *context)
{
    if (!wire.len || is_misleading(wire))
        return;
    CLEANUP(testimony_free) struct testimony testimony = {.show = show, .context = context};
    http_parser parser = {.data = &testimony};
    http_parser_init(&parser, HTTP_REQUEST);
    http_parser_execute(&parser, &settings, wire.ptr, wire.len);
    REQUIRE_SAME(span_view_string(http_errno_name(parser.http_errno)), SPAN("HPE_OK"));
}

void witness_confirm(const struct message *original)
{
    CLEANUP(buffer_free) struct buffer wire = {0}, meant = {0}, understood = {0};
    struct message message = *original;
    message.head.method = known_method(message.head.method);
    message.head.scheme = SPAN("");
    message_write(&message, &wire);
    if (is_misleading(buffer_view(&wire)))
        return;

    CLEANUP(testimony_free) struct testimony testimony = {.message.answers_head = message.answers_head};
    http_parser parser = {.data = &testimony};
    http_parser_init(&parser, message.head.status ? HTTP_RESPONSE : HTTP_REQUEST);
    size_t taken = http_parser_execute(&parser, &settings, wire.data, buffer_size(&wire));
    REQUIRE_SAME(span_view_string(http_errno_name(parser.http_errno)), SPAN("HPE_OK"));
    REQUIRE(taken == buffer_size(&wire));
    if (message.head.ends_with_connection) {
        REQUIRE(testimony.completed == 0);
        http_parser_execute(&parser, &settings, NULL, 0);
    }
    REQUIRE(testimony.begun == 1 && testimony.completed == 1);

    if (message.head.body == HTTP_BODY_NONE && !http_fields_find(&message.head.fields, SPAN("Content-Length")) &&
        span_equal(http_fields_value(&testimony.message.head.fields, SPAN("Content-Length")), SPAN("0")))
        http_fields_remove(&testimony.message.head.fields, SPAN("Content-Length"));
    message_describe(&message, &meant);
    message_describe(&testimony.message, &understood);
    REQUIRE_SAME(buffer_view(&meant), buffer_view(&understood));
}
