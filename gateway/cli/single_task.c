#include "gateway/cli/single_task.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "gateway/cli/command.h"
#include "gateway/keeper/job.h"
#include "gateway/keeper/limits/report.h"
#include "gateway/keeper/paths/result_file.h"
#include "gateway/keeper/process/child.h"

static void tell(const struct buffer *text)
{
    UNUSED bool is_told = fd_write_all(STDERR_FILENO, buffer_view(text));
}

void single_task_tell(const struct options *options, const struct buffer *text)
{
    if (!options->is_quiet)
        tell(text);
}

void single_task_announce(const struct options *options, const struct buffer *text, struct outcome *outcome)
{
    outcome->early_failure_status = 0;
    single_task_tell(options, text);
}

bool single_task_serve(const struct options *options, const struct task_order *order, struct front *front,
                       struct env_file *file, struct outcome *outcome, struct error *error)
{
    CLEANUP(buffer_free) struct buffer notice = {0};
    if (!env_file_clear(file, &notice, error)) {
        front_discard(front);
        return false;
    }
    single_task_tell(options, &notice);
    job_run(order, front, outcome);
    env_file_remove(file);
    return true;
}

static bool check_outputs(const struct options *options, struct error *error)
{
    enum { OUTPUTS = 3 }; /* the first so many */
    const char *policy = options_names_policy_file(options) ? options->policy : NULL;
    const char *const files[][2] = {
        {"result", options->result}, {"env-file", options->env_file},        {"audit", options->audit},
        {"policy", policy},          {"tls-cert", options->tls_certificate}, {"tls-key", options->tls_key},
    };
    for (size_t i = 0; i < OUTPUTS; i++)
        for (size_t k = i + 1; files[i][1] && k < COUNT(files); k++)
            if (files[k][1] && route_is_same_file(files[i][1], files[k][1])) {
                error_set(error, NULL, "--%s and --%s name the same file, %s", files[i][0], files[k][0], files[k][1]);
                return error_set_fix(error, "give --%s a file of its own", files[i][0]);
            }
    return true;
}

static bool has_sandbox(const struct options *options)
{
    return options->groups & OPTIONS_SANDBOX;
}

static bool clear_result(const struct options *options, struct result_file *result, struct error *error)
{
    CLEANUP(buffer_free) struct buffer notice = {0};
    bool is_cleared = result_file_clear(result, &notice, error);
    single_task_tell(options, &notice);
    return is_cleared;
}

/* Gives the result to those who asked for it, and returns the exit status. */
static int conclude(const struct options *options, struct result_file *result, const struct outcome *outcome)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    outcome_append_result(outcome, &text);
    buffer_append_byte(&text, '\n');
    if (options->wants_json)
        tell(&text);

    struct error error;
    if (!result->name ||
        (clear_result(options, result, &error) && result_file_write(result, buffer_view(&text), &error)))
        return outcome_exit_status(outcome);
    error_report(&error);
    return EXIT_LYCHGATE_FAILED;
}

static bool run_task(single_task_conduct *conduct, struct options *options, struct result_file *result,
                     struct outcome *outcome, struct error *error)
{
    /* The shim has the most to do, so it loads while the policy and the view are worked out. */
    CLEANUP(child_close) struct child shim = {.channel = -1};
    if (has_sandbox(options) && !child_start_shim(&shim, error))
        return false;
    struct caller caller = caller_find(&options->arena);
    CLEANUP(policy_free) struct policy *policy = NULL;
    struct view view;
    if (!options_load_policy(options, &policy, error) ||
        !view_plan(has_sandbox(options) ? &policy->sandbox : NULL, &caller, &options->arena, &view, error))
        return false;
    if (result->name &&
        !(view_check_destination(&view, &result->folder, error) && clear_result(options, result, error))) {
        result->name = NULL;
        return error_wrap(error, "--result");
    }
    struct task_order order = {.policy = policy,
                               .input = &options->input,
                               .view = &view,
                               .shim = &shim,
                               .gateway = options->gateway.path ? &options->gateway : NULL,
                               .argv = options->operands,
                               .labels = options->labels,
                               .name = options->name,
                               .audit = options->audit};
    return conduct(options, &order, outcome, error);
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

static struct outcome new_outcome(const struct options *options)
{
    return (struct outcome){.early_failure_status = has_sandbox(options) ? 0 : EXIT_BAD_INPUT};
}

bool single_task_run(single_task_conduct *conduct, struct options *options, int *status, struct error *error)
{
    options->is_quiet |= options->wants_json;
    struct result_file result = {0};
    if (!check_outputs(options, error) ||
        (options->result && !result_file_locate(options->result, &options->arena, &result, error)))
        return false;
    CLEANUP(outcome_free) struct outcome outcome = new_outcome(options);
    if (!run_task(conduct, options, &result, &outcome, error))
        outcome_fail(&outcome, error);
    *status = conclude(options, &result, &outcome);
    if (options->wants_json)
        return true;

    CLEANUP(buffer_free) struct buffer summary = {0};
    if (!options->is_quiet) {
        denials_append_summary(&outcome.denials, &summary);
        if (options->gateway.path && span_contains(buffer_view(&summary), SPAN("--allow ")))
            buffer_append_string(&summary,
                                 "lychgate: --allow cannot go with --gateway: the gateway's operator can add a rule "
                                 "to the policy, or an admin grant it\n");
        append_observations(&outcome, &summary);
        findings_append_summary(&outcome.findings, &summary);
        limits_report_append_summary(&outcome.limits, &outcome.ending.hits, options->gateway.path != NULL, &summary);
        outcome_append_stop(&outcome, &summary);
    }
    tell(&summary);
    tell(&outcome.undelivered);
    if (outcome.has_failed)
        error_report(&outcome.error);
    if (outcome.has_sandbox_failed && has_sandbox(options))
        fputs("  `lychgate doctor` checks all that a sandbox needs of this machine\n", stderr);
    return true;
}

int single_task_fail(const struct options *options, const struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct outcome outcome = new_outcome(options);
    outcome_fail(&outcome, error);
    struct result_file result;
    struct error also;
    bool has_place =
        options->result && check_outputs(options, &also) && result_file_locate(options->result, &arena, &result, &also);
    conclude(options, has_place ? &result : &(struct result_file){0}, &outcome);
    return outcome_exit_status(&outcome);
}
