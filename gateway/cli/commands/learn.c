/* `lychgate learn`: prints a policy that covers what logs tried. */

#include <inttypes.h>

#include "base/emit.h"
#include "base/text.h"
#include "gateway/cli/commands/audit.h"
#include "gateway/cli/learn/draft.h"

static const char *const fate_names[] = {"allowed", "observed", "denied", "denied"};

/* A workload chose the text, and YAML refuses or breaks lines at some characters beyond ASCII. */
static void append_comment_text(struct buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_append_byte(out, *text >= ' ' && *text <= '~' ? *text : '?');
}

static bool needs_quotes(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!ascii_is_letter(*at) && !ascii_is_digit(*at) && (at == text || !strchr(" ,./*-_=@%+~:", *at)))
            return true;
    return strstr(text, ": ") || span_ends_with(span_view_string(text), SPAN(":"));
}

static void append_line(struct buffer *out, const struct draft_line *line)
{
    buffer_append_string(out, "  - ");
    (needs_quotes(line->text) ? text_append_json : buffer_append)(out, span_view_string(line->text));
    if (line->fate == FATE_NOT_ALLOWED)
        buffer_append_string(out, "  # review: this was denied");
    else if (line->fate == FATE_OBSERVED)
        buffer_append_string(out, "  # observed");
    if (line->credential) {
        buffer_append_string(out, "  # move it to the scope of the credential ");
        append_comment_text(out, line->credential);
    }
    buffer_append_byte(out, '\n');
}

static void append_policy(struct buffer *out, const struct draft *draft, const struct needs *needs)
{
    buffer_append_string(out,
                         "# Learned from what a workload tried, so read it before you use it. A log holds no\n"
                         "# conditions, limits, credentials or upstream settings: copy those from the old policy.\n");
    for (enum draft_part part = 0; part < DRAFT_PARTS; part++) {
        if (draft->parts[part].count)
            buffer_printf(out, "%s:\n", draft_keys[part]);
        for (size_t i = 0; i < draft->parts[part].count; i++)
            append_line(out, &draft->parts[part].items[i]);
    }
    if (!needs->list.count)
        buffer_append_string(out, "allow: []\n");
    if (needs->left_out_count)
        buffer_printf(out, "# Not covered, for review (%" PRIu64 " in all):\n", needs->left_out_count);
    for (size_t i = 0; i < needs->left_out.count; i++) {
        buffer_append_string(out, "#   ");
        append_comment_text(out, needs->left_out.items[i]);
        buffer_append_byte(out, '\n');
    }
}

static void emit_policy(struct buffer *out, const struct draft *draft, const struct needs *needs)
{
    emit_object(out, NULL);
    for (enum draft_part part = 0; part < DRAFT_PARTS; part++) {
        emit_list(out, draft_keys[part]);
        for (size_t i = 0; i < draft->parts[part].count; i++) {
            const struct draft_line *line = &draft->parts[part].items[i];
            emit_object(out, NULL);
            emit_string(out, "text", line->text);
            emit_string(out, "was", fate_names[line->fate]);
            emit_string(out, "credential", line->credential);
            emit_object_end(out);
        }
        emit_list_end(out);
    }
    emit_strings(out, "not_covered", needs->left_out.items, needs->left_out.count);
    emit_object_end(out);
    buffer_append_byte(out, '\n');
}

static bool learn(struct options *options, UNUSED int *status, struct error *error)
{
    CLEANUP(needs_free) struct needs needs = {0};
    struct string_list logs =
        options->operands.count ? options->operands : (struct string_list){(const char *[]){NULL}, 1};
    for (size_t i = 0; i < logs.count; i++) {
        CLEANUP(audit_reader_close) struct audit_reader reader = AUDIT_READER_INIT;
        if (!audit_open(logs.items[i], &options->arena, &reader, error) || !needs_read(&needs, &reader, error))
            return false;
    }
    struct draft draft = {0};
    if (!draft_make(&needs, &draft, error))
        return error_wrap(error, "what the logs tried does not fit into one policy");
    CLEANUP(buffer_free) struct buffer text = {0};
    (options->wants_json ? emit_policy : append_policy)(&text, &draft, &needs);
    return command_print(&text, error);
}

const struct command learn_command = {
    .name = "learn",
    .usage = "[LOG|TASK]…",
    .summary = "Print a policy that covers what tasks tried; by default, the latest.",
    .groups = OPTIONS_JSON,
    .max_operands = SIZE_MAX,
    .run = learn,
};
