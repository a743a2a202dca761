/* HTTP/2's lists of fields. What is accepted, once written as HTTP/1.1, reads the same to the witness. */
#include "gateway/http/http2_head.h"
#include "gateway/http/syntax.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/witness.h"

#define POST ":method POST|:scheme https|:path /a?b|:authority a.test|"

/* A field is "NAME VALUE|". After an empty one come the trailers, and after a second the body. */
const struct seed fuzz_seeds[] = {
    {"no_body", ACCEPTED(":method GET|:path /|host a.test|cookie a=1|te trailers|cookie b=2|")},
    {"a_sized_body", ACCEPTED(POST "content-length 3|||abc")},
    {"trailers", ACCEPTED(POST "transfer-encoding chunked||sum 1|content-length 9||abc")},
    {"a_line_break_in_a_value", REFUSED(POST "a b\r\nHost: c|")},
    {"a_space_in_the_path", REFUSED(POST ":path / HTTP/1.1|")},
    {"a_response", ACCEPTED(":status 200|connection close||grpc-status 0||abc")},
    {"no_content", ACCEPTED(":status 204|content-length 0|")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

static bool next_field(struct span *input, struct http_field *field)
{
    struct span text;
    if (!span_next(input, '|', &text) || !text.len)
        return false;
    span_split(text, ' ', &field->name, &field->value);
    return true;
}

static bool read_message(struct span input, struct arena *arena, struct message *out)
{
    struct error error;
    struct http_field field;
    while (next_field(&input, &field))
        if (!http2_head_add(&out->head, arena, field, &error))
            return false;
    bool is_last = !input.len;
    while (next_field(&input, &field))
        if (!http2_fields_add(&out->trailers, arena, field, &error))
            return false;
    http_clean_trailers(&out->trailers);
    buffer_append(&out->body, input);
    return out->head.status ? http2_finish_response(&out->head, false, is_last, &error)
                            : http2_finish_request(&out->head, arena, is_last, &error);
}

/* The checks that nghttp2 makes before a message gets this far, and the method that is never forwarded. */
static bool could_be_forwarded(const struct message *message)
{
    const struct http_head *head = &message->head;
    bool has_length = http_fields_find(&head->fields, SPAN("Content-Length"));
    return (!has_length || head->body_bytes == buffer_size(&message->body)) && head->status != 101 &&
           (!head->status || (!head->method.len && !head->target.len)) &&
           (!head->authority.len ||
            nghttp2_check_authority((const uint8_t *)head->authority.ptr, head->authority.len)) &&
           !span_equal(head->method, SPAN("CONNECT"));
}

static void require_valid_list(const struct http_head *head, struct arena *arena)
{
    struct http2_list list = http2_list_head(head, true, arena);
    for (const nghttp2_nv *field = list.items; field < list.items + list.count; field++)
        REQUIRE(field->namelen && nghttp2_check_header_value(field->value, field->valuelen));
}

bool fuzz_one(struct span input, UNUSED unsigned chance)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct message message = {0};
    bool is_accepted = read_message(input, &arena, &message) && could_be_forwarded(&message);
    if (is_accepted) {
        if (message.head.body == HTTP_BODY_NONE)
            buffer_clear(&message.body);
        if (message.head.body != HTTP_BODY_STREAMED)
            message.trailers.count = 0;
        witness_confirm(&message);
        require_valid_list(&message.head, &arena);
    }
    buffer_free(&message.body);
    return is_accepted;
}
