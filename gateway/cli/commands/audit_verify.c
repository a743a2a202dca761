/* `lychgate audit verify`: checks that a log is as it was written. */

#include <inttypes.h>

#include "base/emit.h"
#include "base/text.h"
#include "gateway/audit/verifier.h"
#include "gateway/cli/commands/audit.h"

enum { EXIT_BROKEN = 1 };

static void emit_findings(struct buffer *out, const struct verifier *verifier, const char *path)
{
    emit_object(out, NULL);
    emit_string(out, "log", path);
    emit_bool(out, "intact", !verifier->fault_count);
    emit_number(out, "records", verifier->record_count);
    emit_list(out, "faults");
    for (size_t i = 0; i < verifier->fault_count; i++) {
        emit_object(out, NULL);
        emit_number(out, "line", verifier->faults[i]->line);
        emit_string(out, "kind", verifier->faults[i]->kind);
        emit_string(out, "text", verifier->faults[i]->text);
        emit_object_end(out);
    }
    emit_list_end(out);
    emit_list(out, "tasks");
    for (size_t i = 0; i < verifier->task_count; i++) {
        const struct verified_task *task = verifier->tasks[i];
        emit_object(out, NULL);
        emit_span(out, "task", task->name);
        emit_number(out, "records", task->record_count);
        emit_bool(out, "intact", !task->fault);
        emit_string(out, "last_hash", task->last_hash.digits);
        emit_object_end(out);
    }
    emit_list_end(out);
    emit_object_end(out);
    buffer_append_byte(out, '\n');
}

static void append_findings(struct buffer *out, const struct verifier *verifier, const char *path)
{
    text_append_printable(out, span_view_string(path));
    buffer_append_string(out, verifier->fault_count ? " is broken\n" : " is intact\n");
    for (size_t i = 0; i < verifier->fault_count; i++)
        buffer_printf(out, "  line %" PRIu64 " %s\n", verifier->faults[i]->line, verifier->faults[i]->text);
    for (size_t i = 0; i < verifier->task_count; i++) {
        const struct verified_task *task = verifier->tasks[i];
        if (task->fault)
            continue;
        buffer_append_string(out, "  task ");
        text_append_printable(out, task->name);
        buffer_printf(out, ": %" PRIu64 " records, last hash %s\n", task->record_count, task->last_hash.digits);
    }
}

static bool verify(struct options *options, int *status, struct error *error)
{
    const char *hash = options->hash;
    if (hash && (strlen(hash) != HASH_DIGITS || strspn(hash, "0123456789abcdefABCDEF") != HASH_DIGITS))
        return error_set(error, "give the 64 hex digits of a line's SHA-256", "--hash: that is not a hash");
    CLEANUP(audit_reader_close) struct audit_reader reader = AUDIT_READER_INIT;
    if (!audit_open_operand(options, &reader, error))
        return false;
    CLEANUP(verifier_free) struct verifier verifier = {.wanted_hash = hash};
    while (audit_reader_next_line(&reader))
        verifier_add(&verifier, &reader);
    if (!audit_reader_check(&reader, error))
        return false;
    verifier_finish(&verifier, &reader);
    *status = verifier.fault_count ? EXIT_BROKEN : 0;
    CLEANUP(buffer_free) struct buffer text = {0};
    (options->wants_json ? emit_findings : append_findings)(&text, &verifier, reader.path);
    return command_print(&text, error);
}

const struct command audit_verify_command = {
    .name = "verify",
    .usage = "[FLAGS] [LOG|TASK]",
    .summary = "Name the first line that was altered, removed or moved; exit 1 if there is one.",
    .groups = OPTIONS_VERIFY | OPTIONS_JSON,
    .max_operands = 1,
    .run = verify,
};
