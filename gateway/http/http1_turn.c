#include "gateway/http/http1_turn.h"

#include "gateway/http/syntax.h"

struct http1_framing http1_frame_request(struct http1_turn *turn, const struct http_head *head)
{
    turn->reader.answers_head = span_equal(head->method, SPAN("HEAD"));
    turn->offers_switch = turn->has_whole_output = head->upgrade.len > 0;
    turn->is_chunked = head->body == HTTP_BODY_STREAMED;
    /* Servers may demand a length with these methods, where HTTP/2 needs none. */
    bool needs_length = span_equal(head->method, SPAN("POST")) || span_equal(head->method, SPAN("PUT")) ||
                        span_equal(head->method, SPAN("PATCH"));
    /* A server that expects no body may take it for the start of the next request, whose key would then go with it. */
    turn->is_last = (turn->is_chunked || head->body_bytes) && http_method_expects_no_body(head->method);
    return (struct http1_framing){.is_chunked = turn->is_chunked,
                                  .says_empty = needs_length && head->body == HTTP_BODY_NONE,
                                  .says_close = turn->is_last};
}

struct http1_framing http1_frame_response(struct http1_turn *turn, const struct http_head *head)
{
    const struct http1_reader *request = &turn->reader;
    bool is_streamed = head->body == HTTP_BODY_STREAMED;
    bool has_unread_body = !turn->has_whole_input && (request->part != HTTP1_IN_BODY || request->remaining_bytes);
    turn->ends_with_connection = is_streamed && (head->ends_with_connection || request->is_http10);
    turn->is_chunked = is_streamed && !turn->ends_with_connection;
    turn->is_last |= turn->ends_with_connection || !request->keeps_alive || has_unread_body;
    return (struct http1_framing){
        .is_chunked = turn->is_chunked,
        .says_empty = head->body == HTTP_BODY_NONE &&
                      !http_response_is_bodiless(head->status, span_equal(request->head.method, SPAN("HEAD"))) &&
                      !http_fields_find(&head->fields, SPAN("Content-Length")),
        .says_close = turn->is_last,
        .says_keep_alive = request->is_http10,
    };
}

void http1_switch_protocols(struct http1_turn *turn)
{
    turn->reader.part = HTTP1_IN_REST;
    turn->has_switched = turn->ends_with_connection = turn->is_last = true;
    turn->has_whole_input = turn->has_whole_output = false;
}
