/* `lychgate audit resend`: sends what a log's receivers did not get while its tasks ran. */

#include <unistd.h>

#include "base/emit.h"
#include "base/file.h"
#include "gateway/audit/member.h"
#include "gateway/cli/commands/audit.h"
#include "gateway/keeper/alerts/alerts.h"
#include "gateway/keeper/secrets/secret_set.h"

enum { EXIT_UNDELIVERED = 1 };

/* What the task could change, it may have changed. */
static void add_writable_mounts(struct view *view, const json_t *start)
{
    const json_t *mounts = json_object_get(start, "mounts");
    view->mounts = arena_alloc(view->arena, json_array_size(mounts), sizeof *view->mounts);
    view->mount_count = 0;
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const char *source = member_text(json_array_get(mounts, i), "source");
        if (member_is(json_array_get(mounts, i), "mode", "rw"))
            view->mounts[view->mount_count++] =
                (struct sandbox_mount){.source = source, .target = source, .access = SANDBOX_READ_WRITE};
    }
}

static bool pay(const struct debt *debt, const struct feed_source *source, struct view *view, struct buffer *complaints,
                struct error *error)
{
    CLEANUP(policy_free) struct policy *policy = NULL;
    struct upstream_access access = {0};
    if (!policy_load(&debt->input, &policy, error) || !secret_set_find_access(&policy->upstream, view, &access, error))
        return false;
    if (!policy->receiver_count)
        return error_set(error, "add one under alerts:", "the policy names no receiver");
    struct alerts alerts = {0};
    CLEANUP(secret_answers_free) struct secret_answers answers = {0};
    CLEANUP(sinks_free) struct sinks sinks = {0};
    bool is_started = sinks_prepare(&sinks, &(struct sink_setting){policy, view, &access, &answers}, error) &&
                      alerts_start(&alerts, &sinks, view, source, debt, error);
    alerts_finish(&alerts, complaints);
    return is_started;
}

/* Under another policy than the task's own, nothing has been delivered yet. */
static bool find_debt(const struct options *options, const struct view *view, const struct chain *chain,
                      struct parcel *storage, struct debt *out)
{
    bool is_noted = debt_read(view, chain, storage, out);
    if (options->policy && !(is_noted && span_equal(out->input.text, options->input.text)))
        *out = (struct debt){options->input, {0}};
    return is_noted || options->policy;
}

static bool print_outcome(const struct options *options, size_t task_count, bool is_settled, struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (options->wants_json) {
        emit_object(&text, NULL);
        emit_bool(&text, "delivered", is_settled);
        emit_number(&text, "tasks", task_count);
        emit_object_end(&text);
        buffer_append_byte(&text, '\n');
    } else if (!task_count) {
        buffer_append_string(&text, "nothing is noted as undelivered; with --policy, all alerts are sent again\n");
    } else if (is_settled) {
        buffer_printf(&text, "delivered what was owed for %zu task%s\n", task_count, task_count == 1 ? "" : "s");
    }
    return command_print(&text, error);
}

static bool resend(struct options *options, int *status, struct error *error)
{
    CLEANUP(policy_free) struct policy *given = NULL;
    CLEANUP(audit_reader_close) struct audit_reader log = AUDIT_READER_INIT;
    struct caller caller = caller_find(&options->arena);
    struct view view;
    if (!options_load_policy(options, &given, error) || !audit_open_operand(options, &log, error) ||
        !view_plan(NULL, &caller, &options->arena, &view, error))
        return false;

    CLEANUP(buffer_free) struct buffer complaints = {0};
    struct feed_source source = {.log = view_trace(&view, log.path).end};
    size_t task_count = 0;
    for (off_t next = 0;; source.offset = next) {
        json_auto_t *start = feed_find_start(log.fd, &next, &source.chain);
        CLEANUP(parcel_free) struct parcel storage = {0};
        struct debt debt;
        if (!start)
            break;
        if (!find_debt(options, &view, &source.chain, &storage, &debt))
            continue;
        add_writable_mounts(&view, start);
        if (!pay(&debt, &source, &view, &complaints, error))
            return false;
        task_count++;
    }
    *status = buffer_size(&complaints) ? EXIT_UNDELIVERED : 0;
    if (!fd_write_all(STDERR_FILENO, buffer_view(&complaints)))
        return error_set_errno(error, NULL, "cannot print");
    return print_outcome(options, task_count, !buffer_size(&complaints), error);
}

const struct command audit_resend_command = {
    .name = "resend",
    .usage = "[FLAGS] [LOG|TASK]",
    .summary = "Send the alerts that were not delivered; exit 1 if some still are not.",
    .groups = OPTIONS_POLICY | OPTIONS_JSON,
    .max_operands = 1,
    .run = resend,
};
