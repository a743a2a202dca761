/* `lychgate check`: validates a policy, prints what it allows, and runs its tests. */

#include "gateway/cli/against.h"
#include "gateway/cli/command.h"
#include "gateway/cli/dry_run.h"
#include "gateway/cli/policy_outline.h"
#include "rules/presets.h"
#include "rules/question.h"
#include "rules/review.h"

enum { EXIT_TEST_FAILED = 1 };

struct test_results {
    size_t passed;
    json_t *failures, *assumptions;
};

static void note_assumptions(const struct policy_test *test, const struct rule_matches *matches, json_t *assumptions)
{
    for (size_t i = 0; i < matches->count; i++)
        if (terms_need_body(matches->items[i].rule->terms))
            json_array_append_new(assumptions, json_pack("{s:o, s:o}", "request", outline_string(test->request), "with",
                                                         outline_string(matches->items[i].rule->terms->text)));
}

static bool run_tests(const struct policy *policy, struct test_results *results, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < policy->test_count; i++) {
        const struct policy_test *test = &policy->tests[i];
        struct question question;
        if (!question_parse(span_view_string(test->request), &arena, &question, error))
            return false;
        struct rule_matches matches;
        struct verdict verdict = question_explain(policy, &question, &arena, &matches, &(struct error){0});
        if (!verdict.reason && results->assumptions)
            note_assumptions(test, &matches, results->assumptions);
        if ((verdict.reason == REASON_NONE) == test->expects_allow)
            results->passed++;
        else
            json_array_append_new(results->failures,
                                  json_pack("{s:o, s:o, s:s, s:s, s:o}", "request", outline_string(test->request),
                                            "place", outline_string(test->place), "expected",
                                            test->expects_allow ? "allow" : "deny", "got",
                                            verdict.reason ? reason_name(verdict.reason) : "allow", "rule",
                                            outline_string(verdict.rule)));
    }
    return true;
}

/* Against the preset alone: a policy may rightly widen or narrow it. */
static bool run_preset_tests(const struct policy_use *use, struct test_results *results, struct error *error)
{
    CLEANUP(policy_free) struct policy *policy = NULL;
    return preset_load(use, &policy, error) && run_tests(policy, results, error);
}

/* What follows "--" is the command of a line that was written for `run`, unless it can only be a policy's file. */
static bool take_operands(struct options *options, struct error *error)
{
    const char *const *words = options->operands.items;
    size_t count = options->operands.count;
    struct span last = options->separated_count == 1 ? span_view_string(words[count - 1]) : SPAN("");
    if (!span_ends_with(last, SPAN(".yaml")) && !span_ends_with(last, SPAN(".yml")))
        count -= options->separated_count;
    if (count > (options->policy ? 0 : 1))
        return error_set(error, "name one policy, and put a task's command after --", "unexpected argument \"%s\"",
                         words[options->policy ? 0 : 1]);
    if (count)
        options->policy = words[0];
    return true;
}

static bool check(struct options *options, int *status, struct error *error)
{
    CLEANUP(policy_free) struct policy *policy = NULL;
    if (!take_operands(options, error) || !dry_run_load_policy(options, &policy, error))
        return false;

    json_auto_t *failures = json_array(), *assumptions = json_array();
    struct test_results results = {.failures = failures};
    for (size_t i = 0; i < policy->use_count; i++)
        if (!run_preset_tests(&policy->uses[i], &results, error))
            return false;
    results.assumptions = assumptions;
    if (!run_tests(policy, &results, error))
        return false;
    size_t failed = json_array_size(failures);
    *status = failed ? EXIT_TEST_FAILED : 0;

    CLEANUP(buffer_free) struct buffer text = {0};
    json_auto_t *answer = policy_outline(policy);
    if (options->wants_json || policy->test_count || results.passed)
        json_object_set_new(answer, "tests",
                            json_pack("{s:I, s:O, s:O}", "passed", (json_int_t)results.passed, "failed", failures,
                                      "taken-as-met", assumptions));
    if (options->against.count && !against_compare(policy, &options->against, answer, error))
        return false;
    struct string_list warnings = review_policy(policy, &options->arena);
    json_object_set_new(answer, "warnings", outline_strings(&warnings));
    outline_append(&text, json_incref(answer), options->wants_json);
    bool allows_any = policy->allow.count || policy->ask.count || policy->credential_count || policy->is_observing;
    if (!options->wants_json && failed)
        buffer_printf(&text, "%zu of %zu tests failed.\n", failed, failed + results.passed);
    else if (!options->wants_json)
        buffer_printf(&text, "The policy is valid%s.\n", allows_any ? "" : ", and allows nothing");
    return command_print(&text, error);
}

const struct command check_command = {
    .name = "check",
    .usage = "[FILE|NAME] [FLAGS] [-- COMMAND…]",
    .summary = "Validate a policy, print what it allows, warn of mistakes, and run its tests.",
    .groups = OPTIONS_POLICY | OPTIONS_SANDBOX | OPTIONS_TASK | OPTIONS_DRY_RUN | OPTIONS_AGAINST | OPTIONS_JSON,
    .max_operands = SIZE_MAX,
    .run = check,
};
