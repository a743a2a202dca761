/* Declares the keys of a rule's long form. */
#include "rules/keys.h"

static bool parse_rule_text(struct loader *loader, const struct node *value, void *field)
{
    struct rule *rule = field;
    struct span unused;
    if (value->kind != NODE_TEXT)
        return loader_text(loader, value, &unused);
    rule->place = loader_place(loader, value);
    return rule_parse(value->text, rule->role, loader->arena, rule, loader->error) || loader_blame(loader, value);
}

static bool parse_rate(struct loader *loader, const struct node *value, void *field)
{
    return key_parse_rate(loader, value, &loader_terms(loader, field)->rate);
}

static bool parse_budget(struct loader *loader, const struct node *value, void *field)
{
    return section_parse(loader, &budget_section, value, &loader_terms(loader, field)->budget);
}

/* clang-format off */
#define TERMS offsetof(struct rule, terms)
#define RULE_KEY {"rule", parse_rule_text, .help = "The rule, as in the short form."}
#define QUERY_KEY {"query", key_parse_query, TERMS, .help = "The values that query parameters may have."}
#define JSON_KEY {"json", key_parse_json, TERMS, .help = "The values that fields of a JSON body may have."}
#define MASK_KEY {"mask-path", key_parse_bool, offsetof(struct rule, masks_path), .help = "Log the rule's path instead."}
/* clang-format on */

/* The conditions follow the rule, in the order of their kinds. */
static const struct key allow_keys[] = {
    RULE_KEY,
    [1 + CONDITION_QUERY] = QUERY_KEY,
    [1 + CONDITION_GIT] = {"git", key_parse_git, TERMS, &git_section, .help = "What may be pushed."},
    [1 + CONDITION_MCP] = {"mcp", key_parse_mcp, TERMS, &mcp_section, .help = "Which tools may be called."},
    [1 + CONDITION_GRAPHQL] = {"graphql", key_parse_graphql, TERMS, &graphql_section, .help = "What may be asked."},
    [1 + CONDITION_JSON] = JSON_KEY,
    {"rate", parse_rate, TERMS, .help = "How often a request may match."},
    {"budget", parse_budget, TERMS, &budget_section, .help = "How much may pass in all."},
    MASK_KEY,
};

static const struct key deny_keys[] = {
    RULE_KEY,
    QUERY_KEY,
    MASK_KEY,
    {"quiet", key_parse_bool, offsetof(struct rule, is_quiet),
     .help = "Record the denial, but leave it out of the summary."},
};

static const struct key guard_keys[] = {RULE_KEY, JSON_KEY};
static const struct key foreign_keys[] = {RULE_KEY};

const struct section allow_section = {"in an allow rule", allow_keys, COUNT(allow_keys)};
const struct section deny_section = {"in a deny rule", deny_keys, COUNT(deny_keys)};
const struct section guard_section = {"in a guard", guard_keys, COUNT(guard_keys)};
static const struct section foreign_section = {"in a rule under foreign:", foreign_keys, COUNT(foreign_keys)};

static const struct section *const sections[] = {
    [RULE_ALLOW] = &allow_section, [RULE_SCOPE] = &allow_section,     [RULE_DENY] = &deny_section,
    [RULE_GUARD] = &guard_section, [RULE_FOREIGN] = &foreign_section,
};

static void append_flow(struct buffer *out, const struct node *node)
{
    bool is_map = node->kind == NODE_MAP || node->kind == NODE_EMPTY;
    if (node->kind == NODE_TEXT) {
        buffer_append(out, span_trim(node->text));
        return;
    }
    buffer_append_byte(out, is_map ? '{' : '[');
    for (size_t i = 0; i < node->count; i++) {
        buffer_append_string(out, !i ? "" : is_map && i % 2 ? ": " : ", ");
        append_flow(out, node->items[i]);
    }
    buffer_append_byte(out, is_map ? '}' : ']');
}

static void describe_terms(struct loader *loader, const struct node *map, struct terms *terms)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (size_t i = 1; i < COUNT(allow_keys); i++) {
        const struct node *value = node_find(map, allow_keys[i].name);
        if (!value)
            continue;
        buffer_append_string(&text, buffer_size(&text) ? ", " : "");
        size_t start = buffer_size(&text);
        buffer_printf(&text, "%s: ", allow_keys[i].name);
        append_flow(&text, value);
        if (i - 1 < CONDITION_KINDS)
            terms->conditions[i - 1] = arena_copy(loader->arena, span_skip(buffer_view(&text), start)).ptr;
    }
    terms->text = arena_copy(loader->arena, buffer_view(&text)).ptr;
}

static bool check_relayed(struct loader *loader, const struct node *map, const struct rule *rule)
{
    bool needs_requests = terms_need_body(rule->terms) || rule->terms->conditions[CONDITION_QUERY] ||
                          rule->terms->budget.most[BUDGET_TOKENS];
    return !needs_requests || !scheme_is_relayed(rule->scheme) ||
           loader_fail(loader, map, "use https:// or http://, or keep to rate and the other budgets",
                       "\"%s\" relays bytes unopened, so it can check no condition and count no tokens", rule->text);
}

static bool has_rule(const struct rule_list *list, const struct rule *rule)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].text, rule->text) == 0 &&
            strcmp(terms_text(list->items[i].terms), terms_text(rule->terms)) == 0)
            return true;
    return false;
}

bool key_add_rule(struct loader *loader, const struct node *value, enum rule_role role, struct rule_list *list)
{
    struct rule rule = {.role = role};
    if (value->kind != NODE_MAP ? !parse_rule_text(loader, value, &rule)
                                : !section_parse(loader, sections[role], value, &rule))
        return false;
    if (!rule.text)
        return loader_fail(loader, value, "add it, as in {rule: example.com}", "the long form needs the key \"rule\"");
    if (role == RULE_GUARD && !rule.terms)
        return loader_fail(loader, value, "write {rule: RULE, json: {FIELD: absent}}", "a guard needs \"json\"");
    if (rule.terms)
        describe_terms(loader, value, rule.terms);
    if (rule.terms && !check_relayed(loader, value, &rule))
        return false;
    /* Presets for one service overlap. */
    if (!loader->is_preset || rule.masks_path || !has_rule(list, &rule))
        *ARENA_PUSH(loader->arena, list->items, list->count) = rule;
    return true;
}
