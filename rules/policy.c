#include "rules/policy.h"

#include <stdlib.h>

#include "base/memory.h"
#include "rules/alert_keys.h"
#include "rules/index.h"
#include "rules/keys.h"
#include "rules/masks.h"
#include "rules/presets.h"
#include "rules/question.h"

static bool load_document(struct loader *loader, struct span text);

static bool is_in_use(const struct policy *policy, struct span name, struct span parameter)
{
    for (size_t i = 0; i < policy->use_count; i++)
        if (span_equal(span_view_string(policy->uses[i].name), name) &&
            span_equal(span_view_string(policy->uses[i].parameter), parameter))
            return true;
    return false;
}

static bool use_preset(struct loader *loader, const struct node *value, UNUSED void *field)
{
    struct policy *policy = loader->policy;
    CLEANUP(buffer_free) struct buffer text = {0};
    struct span use, parameter;
    const struct preset *preset = NULL;
    if (!loader_text(loader, value, &use))
        return false;
    if (!preset_find(use, &preset, &parameter, loader->error) ||
        !preset_expand(preset, parameter, &text, loader->error))
        return loader_blame(loader, value);
    if (is_in_use(policy, span_view_string(preset->name), parameter))
        return true;
    if (policy->use_count == POLICY_MAX_PRESETS)
        return loader_fail(loader, value, "write rules instead", "more than %d presets", POLICY_MAX_PRESETS);
    *ARENA_PUSH(loader->arena, policy->uses, policy->use_count) = (struct policy_use){
        preset->name, parameter.len ? arena_copy(loader->arena, parameter).ptr : NULL, loader_place(loader, value)};

    struct loader inner = {.policy = policy, .arena = loader->arena, .is_preset = true, .error = loader->error};
    inner.source = arena_printf(loader->arena, "preset %s", preset->name).ptr;
    return load_document(&inner, buffer_view(&text)) || loader_blame(loader, value);
}

static bool add_allow(struct loader *loader, const struct node *value, void *field)
{
    return key_add_rule(loader, value, RULE_ALLOW, field);
}

static bool add_deny(struct loader *loader, const struct node *value, void *field)
{
    return key_add_rule(loader, value, RULE_DENY, field);
}

static bool add_ask(struct loader *loader, const struct node *value, void *field)
{
    struct rule_list *list = field;
    struct rule_list parsed = {0};
    if (!key_add_rule(loader, value, RULE_DENY, &parsed))
        return false;
    parsed.items->asks = true;
    *ARENA_PUSH(loader->arena, list->items, list->count) = *parsed.items;
    return !scheme_is_relayed(parsed.items->scheme) ||
           loader_fail(loader, value, "deny it, and use `lychgate grant` when it is needed",
                       "only requests can be held, and \"%s\" relays bytes unopened", parsed.items->text);
}

static bool add_guard(struct loader *loader, const struct node *value, void *field)
{
    return key_add_rule(loader, value, RULE_GUARD, field);
}

static bool add_relay(struct loader *loader, const struct node *value, void *field)
{
    const struct string_list *relays = field;
    for (size_t i = 0; loader->is_preset && i < relays->count; i++)
        if (span_equal(span_view_string(relays->items[i]), span_trim(value->text)))
            return true;
    return key_add_string(loader, value, field);
}

static bool parse_mode(struct loader *loader, const struct node *value, void *field)
{
    return loader_choose_either(loader, value, "enforce", "observe", field);
}

static bool parse_request(struct loader *loader, const struct node *value, void *field)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    struct question question;
    return key_parse_string(loader, value, field) &&
           (question_parse(value->text, &scratch, &question, loader->error) || loader_blame(loader, value));
}

static bool parse_expectation(struct loader *loader, const struct node *value, void *field)
{
    return loader_choose_either(loader, value, "deny", "allow", field);
}

static const struct key test_keys[] = {
    {"request", parse_request, offsetof(struct policy_test, request), .help = "[METHOD] URL"},
    {"expect", parse_expectation, offsetof(struct policy_test, expects_allow), .help = "allow or deny"},
};

static const struct section test_section = {"in a test", test_keys, COUNT(test_keys)};

static bool add_test(struct loader *loader, const struct node *value, UNUSED void *field)
{
    /* A preset's tests speak of that preset alone, and another may rightly allow what it denies. */
    if (loader->is_preset)
        return true;
    struct policy_test *test = ARENA_PUSH(loader->arena, loader->policy->tests, loader->policy->test_count);
    test->place = loader_place(loader, value);
    return section_parse(loader, &test_section, value, test) &&
           ((test->request && node_find(value, "expect")) ||
            loader_fail(loader, value, "write {request: DELETE https://example.com/x, expect: deny}",
                        "a test needs both \"request\" and \"expect\""));
}

#define FIELD(member) offsetof(struct policy, member)

static const struct key keys[] = {
    {"use", use_preset, .is_list = true, .flag = "use", .argument = "PRESET[=PARAMETER]",
     .help = "Add a built-in policy; `lychgate presets` lists them."},
    {"allow", add_allow, FIELD(allow), .section = &allow_section, .is_list = true, .flag = "allow", .argument = "RULE",
     .help = "Allow [METHOD[,METHOD]] [scheme://]host[:port][/path]."},
    {"deny", add_deny, FIELD(deny), .section = &deny_section, .is_list = true, .flag = "deny", .argument = "RULE",
     .help = "Refuse what RULE matches, whatever allows it."},
    {"mode", parse_mode, FIELD(is_observing), .default_text = "enforce", .flag = "observe", .flag_value = "observe",
     .help = "In observe mode, HTTP requests that no rule allows pass, marked for `lychgate learn`."},
    {"ask", add_ask, FIELD(ask), .section = &deny_section, .is_list = true, .flag = "ask", .argument = "RULE",
     .help = "Hold what RULE matches until a person approves it."},
    {"guards", add_guard, FIELD(guards), .section = &guard_section, .is_list = true,
     .help = "Conditions on JSON fields that hold whichever rule allows the request."},
    {"credentials", key_parse_credentials, .section = &credential_section, .help = "Secrets to add on the way out."},
    {"upstream", NULL, FIELD(upstream), .section = &upstream_section, .help = "How servers are reached."},
    {"sandbox", NULL, FIELD(sandbox), .section = &sandbox_section, .help = "What the task sees."},
    {"audit", NULL, FIELD(sandbox), .section = &audit_section, .help = "The task's log."},
    {"alerts", key_add_receiver, .section = &receiver_section, .is_list = true, .help = "Who hears of denials."},
    {"stop-on", key_add_stop_reason, FIELD(stop_reasons), .is_list = true, .help = "Reasons that end the task."},
    {"relays", add_relay, FIELD(relays), .is_list = true, .help = "Ways in which an allowed service reaches others."},
    {"tests", add_test, .section = &test_section, .is_list = true, .help = "Verdicts that `lychgate check` confirms."},
};

const struct section policy_section = {"at the top level", keys, COUNT(keys)};

/* Presets go first wherever `use` stands, so that the document can adjust their credentials. Meeting it again in its
 * turn adds nothing. */
static const struct key *const use_key = &keys[0];

static bool load_document(struct loader *loader, struct span text)
{
    CLEANUP(arena_free) struct arena nodes = {0};
    const struct node *root;
    if (!document_parse(loader->source, text, &nodes, &root, loader->error))
        return false;
    const struct node *uses = node_find(root, use_key->name);
    return (!uses || key_apply(loader, use_key, uses, loader->policy)) &&
           section_parse(loader, &policy_section, root, loader->policy);
}

static bool load_file(struct loader loader, const struct policy_input *input)
{
    loader.source = input->path && input->path[0] ? input->path : "policy";
    const char *last_slash = strrchr(loader.source, '/');
    loader.folder = (struct span){loader.source, last_slash ? last_slash + 1 - loader.source : 0};
    if (input->text.len > POLICY_MAX_BYTES)
        return error_set(loader.error, "use wildcards in place of long lists", "%s: larger than 4 MiB", loader.source);
    return !input->text.len || load_document(&loader, input->text);
}

static bool load_settings(struct loader loader, const struct policy_input *input, bool wants_presets)
{
    for (size_t i = 0; i < input->setting_count; i++) {
        if ((strcmp(input->settings[i].flag, use_key->flag) == 0) != wants_presets)
            continue;
        loader.source = arena_printf(loader.arena, "--%s", input->settings[i].flag).ptr;
        if (!key_apply_setting(&loader, &input->settings[i]))
            return false;
    }
    return true;
}

static void note_localhost_port(struct policy *policy, uint16_t port)
{
    for (size_t i = 0; i < policy->localhost_port_count; i++)
        if (policy->localhost_ports[i] == port)
            return;
    *ARENA_PUSH(&policy->arena, policy->localhost_ports, policy->localhost_port_count) = port;
}

static void index_rules(struct policy *policy, const struct rule_list *rules, size_t credential)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];
        rule_index_add(policy->index, rule, credential);
        if (rule->masks_path)
            masks_add(policy, rule);
        if (rule->role != RULE_ALLOW && rule->role != RULE_SCOPE && !(rule->asks && rule->port))
            continue;
        policy->has_relay_rules |= scheme_is_relayed(rule->scheme);
        if (host_set_is_loopback(&rule->hosts))
            note_localhost_port(policy, rule->port);
    }
}

static bool check_relays(const struct policy *policy, const struct rule_list *rules, struct error *error)
{
    for (size_t i = 0; policy->has_relay_rules && i < rules->count; i++)
        if (!rule_index_check_relays(policy->index, &rules->items[i], error))
            return false;
    return true;
}

static bool compile(struct policy *policy, struct error *error)
{
    index_rules(policy, &policy->allow, 0);
    index_rules(policy, &policy->deny, 0);
    index_rules(policy, &policy->ask, 0);
    index_rules(policy, &policy->guards, 0);
    for (size_t i = 0; i < policy->credential_count; i++) {
        index_rules(policy, &policy->credentials[i].scope, i);
        index_rules(policy, &policy->credentials[i].foreign, i);
    }
    for (size_t i = 0; i < policy->credential_count; i++)
        if (!check_relays(policy, &policy->credentials[i].scope, error))
            return false;
    return check_relays(policy, &policy->allow, error) && check_relays(policy, &policy->deny, error) &&
           check_relays(policy, &policy->ask, error) && check_relays(policy, &policy->guards, error);
}

bool policy_load(const struct policy_input *input, struct policy **out, struct error *error)
{
    CLEANUP(policy_free) struct policy *policy = memory_new(sizeof *policy);
    policy->index = arena_alloc(&policy->arena, 1, sizeof *policy->index);
    struct loader loader = {.policy = policy, .arena = &policy->arena, .source = "the default", .error = error};
    if (!section_set_defaults(&loader, &policy_section, policy) || !load_settings(loader, input, true) ||
        !load_file(loader, input) || !load_settings(loader, input, false) || !files_complete(policy, error) ||
        !credentials_complete(policy, error) || !compile(policy, error))
        return false;
    *out = policy;
    policy = NULL;
    return true;
}

void policy_free(struct policy **policy)
{
    if (!*policy)
        return;
    tree_free(&(*policy)->index->tree);
    if ((*policy)->masks)
        tree_free(&(*policy)->masks->tree);
    arena_free(&(*policy)->arena);
    free(*policy);
    *policy = NULL;
}
