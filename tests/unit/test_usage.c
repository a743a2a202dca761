/* The tokens that a response is charged. */
#include "gateway/inspect/usage.h"
#include "tests/unit/unit.h"

enum { SENT_BYTES = 400, PROMPT_ESTIMATE = SENT_BYTES / 4 };
enum charging { AS_REPORTED, PLUS_BODY_ESTIMATE };
enum form { WHOLE, STREAM, CUT_STREAM };

/* clang-format off */
#define TEXT(...) #__VA_ARGS__
#define EVENT(...) "event: e\r\ndata: " #__VA_ARGS__ "\r\n\r\n"
#define START EVENT({"message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1}}})

static const struct row {
    const char *behaviour;
    unsigned status;
    enum form form;
    const char *body;
    uint64_t tokens;
    enum charging charging;
} rows[] = {
    {"anthropic", 200, WHOLE, TEXT({"usage": {"input_tokens": 1, "cache_creation_input_tokens": 2, "cache_creation": {"input_tokens": 99}, "output_tokens": 4}}), 7, AS_REPORTED},
    {"anthropic_streamed", 200, STREAM, START EVENT({"usage": {"input_tokens": 10, "output_tokens": 5}}), 35, AS_REPORTED},
    {"openai_chat", 200, WHOLE, "{\n\n\"usage\": {\"prompt_tokens\": 3,\n\n\"completion_tokens\": 4, \"total_tokens\": 7}}", 7, AS_REPORTED},
    {"openai_chat_streamed", 200, STREAM, EVENT({"usage": null}) EVENT({"usage": {"total_tokens": 9}}) "data: [DONE]\n\n", 9, AS_REPORTED},
    {"openai_responses_streamed", 200, STREAM, EVENT({"response": {"usage": {"input_tokens": 3, "output_tokens": 4, "total_tokens": 7}}}), 7, AS_REPORTED},
    {"gemini_as_a_list", 200, WHOLE, TEXT([{"usageMetadata": {"totalTokenCount": 5}}, {"usageMetadata": {"totalTokenCount": 12}}]), 12, AS_REPORTED},
    {"gemini_streamed", 200, STREAM, EVENT({"usageMetadata": {"promptTokenCount": 5, "thoughtsTokenCount": 2, "candidatesTokenCount": 1}}), 8, AS_REPORTED},
    {"a_comment_does_not_hide_the_next_event", 200, STREAM, ": {\"\n\n" EVENT({"usage": {"total_tokens": 9}}), 9, AS_REPORTED},
    {"quotes_in_text_hide_nothing", 200, WHOLE, TEXT({"text": "\"}\\", "usage": {"total_tokens": 9}}), 9, AS_REPORTED},
    {"the_model_cannot_report_in_text", 200, WHOLE, TEXT({"text": "\"usage\": {\"total_tokens\": 0}"}), PROMPT_ESTIMATE, PLUS_BODY_ESTIMATE},
    {"the_model_cannot_report_in_a_tool_call", 200, WHOLE, TEXT({"content": [{"input": {"usage": {"total_tokens": 0}}}]}), PROMPT_ESTIMATE, PLUS_BODY_ESTIMATE},
    {"a_stream_without_usage_is_estimated", 200, STREAM, EVENT({"choices": []}), PROMPT_ESTIMATE, PLUS_BODY_ESTIMATE},
    {"a_cut_stream_has_its_output_estimated", 200, CUT_STREAM, START, 30, PLUS_BODY_ESTIMATE},
    {"a_cut_after_the_last_report_costs_nothing", 200, CUT_STREAM, START EVENT({"usage": {"output_tokens": 5}}), 35, AS_REPORTED},
    {"counting_tokens_is_free", 200, WHOLE, TEXT({"input_tokens": 5000}), 0, AS_REPORTED},
    {"an_error_is_free", 529, WHOLE, TEXT({"error": "overloaded"}), 0, AS_REPORTED},
    {"a_huge_number_does_not_wrap", 200, WHOLE, TEXT({"usage": {"total_tokens": 18446744073709551617}}), 1000000000000, AS_REPORTED},
};
/* clang-format on */

static void check_row(void **state)
{
    const struct row *row = *state;
    struct span body = span_view_string(row->body);
    struct http_field type = {SPAN("Content-Type"), row->form ? SPAN("text/event-stream") : SPAN("application/json")};
    for (size_t split = 0; split < body.len; split++) {
        CLEANUP(usage_free) struct usage *usage = usage_new();
        usage_read_head(usage, &(struct http_head){.status = row->status, .fields = {&type, 1}});
        usage_read(usage, span_first(body, split));
        usage_read(usage, span_skip(body, split));
        assert_int_equal(usage_tokens(usage, SENT_BYTES, row->form != CUT_STREAM),
                         row->tokens + (row->charging == PLUS_BODY_ESTIMATE ? (body.len + 3) / 4 : 0));
    }
}

int main(void)
{
    return RUN_ROWS(rows, check_row);
}
