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

/* clang-format off */
#define RULE_KEY {.name = "rule", .parse = parse_rule_text, .help = "The rule, as in the short form."}
/* clang-format on */

static const struct key allow_keys[] = {
    RULE_KEY,
};

static const struct key deny_keys[] = {
    RULE_KEY,
    {.name = "quiet",
     .parse = key_parse_bool,
     .offset = offsetof(struct rule, is_quiet),
     .help = "Record the denial, but leave it out of the summary."},
};

const struct section allow_section = {"in an allow rule", allow_keys, COUNT(allow_keys)};
const struct section deny_section = {"in a deny rule", deny_keys, COUNT(deny_keys)};

static bool has_rule(const struct rule_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].text, text) == 0)
            return true;
    return false;
}

bool key_add_rule(struct loader *loader, const struct node *value, enum rule_role role, struct rule_list *list)
{
    struct rule rule = {.role = role};
    if (value->kind != NODE_MAP
            ? !parse_rule_text(loader, value, &rule)
            : !section_parse(loader, role == RULE_DENY ? &deny_section : &allow_section, value, &rule))
        return false;
    if (!rule.text)
        return loader_fail(loader, value, "add it, as in {rule: example.com}", "the long form needs the key \"rule\"");
    /* Presets for one service overlap. */
    if (!loader->is_preset || !has_rule(list, rule.text))
        *ARENA_PUSH(loader->arena, list->items, list->count) = rule;
    return true;
}
