/* `lychgate run`: one task, from start to end. */

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/emit.h"
#include "base/file.h"
#include "base/text.h"
#include "gateway/cli/command.h"
#include "gateway/keeper/foreground.h"
#include "gateway/keeper/limits/report.h"
#include "gateway/keeper/result_file.h"

static void tell(const struct buffer *text)
{
    UNUSED bool is_told = fd_write_all(STDERR_FILENO, buffer_view(text));
}

static void tell_of_empty_home(const struct view *view)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_append_string(&text, "lychgate: the task starts in an empty home, since ");
    text_append_printable(&text, span_view_string(view->current_folder));
    buffer_append_string(&text, " is too much to show it; start from a project's folder, or use --mount\n");
    tell(&text);
}

/* Gives the result to those who asked for it, and returns the exit status. */
static int conclude(const struct options *options, const struct result_file *result, const struct outcome *outcome)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    emit_object(&text, NULL);
    emit_string(&text, "task", outcome->task);
    outcome_emit(outcome, &text);
    emit_object_end(&text);
    buffer_append_byte(&text, '\n');
    if (options->wants_json)
        tell(&text);

    struct error error;
    if (!result->name || result_file_write(result, buffer_view(&text), &error))
        return outcome_exit_status(outcome);
    error_report(&error);
    return EXIT_LYCHGATE_FAILED;
}

static bool run_task(struct options *options, struct result_file *result, struct outcome *outcome, struct error *error)
{
    if (options->operands.count == 0)
        return error_set(error, "put it after the flags: lychgate run -- COMMAND…", "there is no command to run");
    struct caller caller = caller_find(&options->arena);
    CLEANUP(policy_free) struct policy *policy = NULL;
    struct view view;
    if (!options_load_policy(options, &policy, error) ||
        !view_plan(&policy->sandbox, &caller, &options->arena, &view, error))
        return false;
    if (result->name && !(view_check_links(&view, &result->folder, error) && result_file_clear(result, error))) {
        result->name = NULL;
        return error_wrap(error, "--result");
    }
    if (view.is_current_folder_withheld && !options->is_quiet)
        tell_of_empty_home(&view);
    CLEANUP(guard_free) struct guard guard = {0};
    guard_plan(&guard, &policy->sandbox, &view);
    struct tools tools;
    if (!tools_plan(&tools, &guard, options->operands.items[0], error))
        return false;
    if (!options->is_quiet)
        tell(&guard.notice);
    struct task_order order = {.policy = policy,
                               .input = &options->input,
                               .view = &view,
                               .guard = &guard,
                               .tools = &tools,
                               .argv = options->operands,
                               .labels = options->labels,
                               .name = options->name,
                               .audit = options->audit};
    foreground_run(&order, outcome);
    CLEANUP(buffer_free) struct buffer hints = {0};
    if (!options->is_quiet)
        wants_append_summary(&outcome->wants, &tools, &hints);
    tell(&hints);
    return true;
}

static void append_observations(const struct outcome *outcome, struct buffer *out)
{
    uint64_t count = outcome->denials.observed;
    if (!count)
        return;
    buffer_printf(out, "lychgate: let through %" PRIu64 " request%s that no rule allows\n", count,
                  count == 1 ? "" : "s");
    buffer_append_string(out, "  for a policy that does: lychgate learn ");
    text_append_shell_word(out, span_view_string(outcome->audit));
    buffer_append_byte(out, '\n');
}

static bool run(struct options *options, int *status, struct error *error)
{
    options->is_quiet |= options->wants_json;
    struct result_file result = {0};
    if (options->result && !result_file_locate(options->result, &options->arena, &result, error))
        return false;
    CLEANUP(outcome_free) struct outcome outcome = {0};
    if (!run_task(options, &result, &outcome, error))
        outcome_fail(&outcome, error);
    *status = conclude(options, &result, &outcome);
    if (options->wants_json)
        return true;

    CLEANUP(buffer_free) struct buffer summary = {0};
    if (!options->is_quiet) {
        denials_append_summary(&outcome.denials, &summary);
        append_observations(&outcome, &summary);
        findings_append_summary(&outcome.findings, &summary);
        limits_report_append_summary(&outcome.limits, &outcome.ending.hits, &summary);
        if (outcome.stopped_on)
            buffer_printf(&summary, "lychgate: the task was stopped, since stop-on names %s\n",
                          reason_name(outcome.stopped_on));
    }
    tell(&summary);
    tell(&outcome.undelivered);
    if (outcome.has_failed)
        error_report(&outcome.error);
    if (outcome.has_sandbox_failed)
        fputs("  `lychgate doctor` checks all that a sandbox needs of this machine\n", stderr);
    return true;
}

static int on_failure(const struct options *options, const struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct result_file result;
    if (options->result && result_file_locate(options->result, &arena, &result, &(struct error){0}))
        conclude(options, &result, &(struct outcome){.has_failed = true, .error = *error});
    return EXIT_LYCHGATE_FAILED;
}

const struct command run_command = {
    .name = "run",
    .usage = "[FLAGS] -- COMMAND [ARGUMENT…]",
    .summary = "Run a command in a sandbox whose only way out is the gateway.",
    .groups = OPTIONS_POLICY | OPTIONS_SANDBOX | OPTIONS_TASK | OPTIONS_JSON | OPTIONS_COMMAND_LINE,
    .max_operands = SIZE_MAX,
    .run = run,
    .on_failure = on_failure,
};
