/* `lychgate explain`: gives a policy's verdict on one request, and the rule behind it. */

#include "base/text.h"
#include "gateway/cli/command.h"
#include "gateway/cli/dry_run.h"
#include "gateway/cli/outline.h"
#include "gateway/http/message.h"
#include "rules/question.h"
#include "rules/readings.h"

enum { EXIT_DENIED = 1 };

static json_t *name_credentials(const struct policy *policy, uint64_t set)
{
    json_t *names = json_array();
    for (size_t i = 0; i < policy->credential_count; i++)
        if (set >> i & 1)
            json_array_append_new(names, outline_string(policy->credentials[i].name));
    return names;
}

static json_t *describe_limits(const struct policy *policy, uint64_t set)
{
    json_t *by_name = json_object();
    for (; set; set &= set - 1) {
        const struct policy_credential *credential = &policy->credentials[__builtin_ctzll(set)];
        json_t *limits = json_object();
        outline_add_limits(limits, credential);
        json_object_set_new(by_name, credential->name, limits);
    }
    return by_name;
}

/* Empty for a path that all servers read alike. */
static json_t *list_readings(const struct rule_request *request, struct arena *arena)
{
    struct readings readings;
    readings_list(http_target_path(request->target), arena, &readings);
    json_t *paths = json_array();
    for (size_t i = 0; readings.count > 1 && i < readings.count; i++)
        json_array_append_new(paths, outline_span(readings.items[i].path));
    return paths;
}

static json_t *list_terms(const struct rule_matches *matches)
{
    json_t *list = json_array();
    for (size_t i = 0; i < matches->count; i++)
        json_array_append_new(list, outline_rule(matches->items[i].rule));
    return list;
}

static json_t *suggest_flag(const struct rule_request *request, enum reason reason)
{
    CLEANUP(buffer_free) struct buffer rule = {0}, flag = {0};
    if (reason != REASON_NOT_ALLOWED || !decide_suggest(request, &rule))
        return json_null();
    buffer_append_string(&flag, "--allow ");
    text_append_shell_word(&flag, buffer_view(&rule));
    return outline_span(buffer_view(&flag));
}

static json_t *describe_verdict(const struct policy *policy, const struct rule_request *request,
                                const struct verdict *verdict, const struct rule_matches *matches,
                                const struct error *unmet, struct arena *arena)
{
    uint64_t credentials = verdict->reason ? 0 : verdict->in_scope;
    json_t *flag = unmet->cause[0] ? json_null() : suggest_flag(request, verdict->reason);
    bool is_observed = json_is_string(flag) && !scheme_is_relayed(request->scheme) &&
                       decide_is_observed(policy, request->host, request->port);
    return json_pack("{s:s, s:s?, s:b, s:o, s:b, s:o, s:o, s:o, s:o, s:o, s:o}", "verdict",
                     verdict->reason ? "deny" : "allow", "reason",
                     verdict->reason ? reason_name(verdict->reason) : NULL, "passes-while-observing", is_observed,
                     "rule", outline_string(verdict->rule), "quiet", verdict->is_quiet, "unmet",
                     outline_string(unmet->cause[0] ? unmet->cause : NULL), "terms", list_terms(matches), "credentials",
                     name_credentials(policy, credentials), "limits", describe_limits(policy, credentials), "readings",
                     list_readings(request, arena), "flag", flag);
}

static bool explain(struct options *options, int *status, struct error *error)
{
    const struct string_list *words = &options->operands;
    if (!words->count)
        return error_set(error, "write lychgate explain [FLAGS] [METHOD] URL", "no URL to explain");
    if (words->count > 1 && strpbrk(words->items[0], "./"))
        return error_set(error, "write lychgate explain [--policy FILE] [METHOD] URL", "\"%s\" is not an HTTP method",
                         words->items[0]);
    CLEANUP(policy_free) struct policy *policy = NULL;
    struct span asked =
        arena_printf(&options->arena, "%s %s", words->items[0], words->count > 1 ? words->items[1] : "");
    struct question question;
    if (!question_parse(span_trim(asked), &options->arena, &question, error) ||
        !dry_run_load_policy(options, &policy, error))
        return false;

    struct rule_matches matches;
    struct error unmet = {0};
    struct verdict verdict = question_explain(policy, &question, &options->arena, &matches, &unmet);
    *status = verdict.reason ? EXIT_DENIED : 0;
    json_t *answer = describe_verdict(policy, &question.request, &verdict, &matches, &unmet, &options->arena);
    CLEANUP(buffer_free) struct buffer text = {0};
    outline_append(&text, answer, options->wants_json);
    return command_print(&text, error);
}

const struct command explain_command = {
    .name = "explain",
    .usage = "[FLAGS] [METHOD] URL",
    .summary = "Give the verdict on a request and the rule behind it; exit 0 for allow, 1 for deny.",
    .groups = OPTIONS_POLICY | OPTIONS_TASK | OPTIONS_DRY_RUN | OPTIONS_JSON,
    .max_operands = 2,
    .run = explain,
};
