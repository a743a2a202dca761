#include "gateway/inspect/mcp.h"

#include "gateway/inspect/json_member.h"

/* The protocol recommends at most 128 bytes for a name. */
enum { MAX_NAME_BYTES = 256, MAX_LOGGED_BYTES = 4096 };

static void note_tool(struct subject *subject, struct span name)
{
    struct span tools = subject->tools;
    if (tools.len < MAX_LOGGED_BYTES)
        subject->tools =
            arena_printf(subject->arena, "%.*s%s%.*s", SPAN_ARG(tools), tools.len ? "," : "", SPAN_ARG(name));
}

static bool check_call(struct subject *subject, const struct terms *terms, struct span message, struct error *error)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    struct span parameters, value;
    if (!json_member(message, "params", &parameters, error) || !json_member(parameters, "name", &value, error))
        return false;
    struct span name = json_text(value, &scratch);
    if (!json_is_string(value) || !name.len)
        return error_set(error, NULL, "a tool call has no name that can be read");
    if (name.len > MAX_NAME_BYTES)
        return error_set(error, NULL, "a tool's name is longer than %d bytes", MAX_NAME_BYTES);
    note_tool(subject, name);
    return patterns_match(&terms->mcp.tools, name) ||
           error_set(error, NULL, "the tool %.*s is not allowed", SPAN_ARG(name));
}

static bool check_message(struct subject *subject, const struct terms *terms, struct span message, struct error *error)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    struct span method;
    if (!json_member(message, "method", &method, error))
        return false;
    /* A message with no method is the client's answer to the server. */
    if (!span_starts_with(message, SPAN("{")) || (method.len && !json_is_string(method)))
        return error_set(error, NULL, "the body is not a JSON-RPC message");
    return !pattern_names_alike(json_text(method, &scratch), SPAN("tools/call")) ||
           check_call(subject, terms, message, error);
}

bool mcp_meets(struct subject *subject, const struct terms *terms, struct error *error)
{
    subject->tools = SPAN("");
    /* GET opens the server's stream, and DELETE ends the session. */
    return !subject->body.len || subject_check_batch(subject, terms, check_message, error);
}
