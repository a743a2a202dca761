/* Parses the conditions and limits of a rule's long form. */
#include "rules/keys.h"
#include "rules/presets.h"

enum { PATTERN_MAX_BYTES = RULE_MAX_BYTES };

struct terms *loader_terms(struct loader *loader, void *field)
{
    struct terms **terms = field;
    if (!*terms)
        *terms = arena_alloc(loader->arena, 1, sizeof **terms);
    return *terms;
}

static bool add_pattern(struct loader *loader, const struct node *value, void *field)
{
    struct patterns *patterns = field;
    if (value->text.len > PATTERN_MAX_BYTES)
        return loader_fail(loader, value, "shorten it with *", "a pattern has more than %d bytes", PATTERN_MAX_BYTES);
    return loader_text(loader, value, ARENA_PUSH(loader->arena, patterns->items, patterns->count));
}

/* Git. */

static bool add_ref(struct loader *loader, const struct node *value, void *field)
{
    struct patterns *refs = field;
    if (!add_pattern(loader, value, refs))
        return false;
    struct span *pattern = &refs->items[refs->count - 1], name = *pattern;
    const char *sign = span_drop_prefix(&name, SPAN("!")) ? "!" : "";
    size_t deep = span_find(name, SPAN("**"));
    if (deep != SPAN_NOT_FOUND && ((deep && name.ptr[deep - 1] != '/') || !strchr("/", name.ptr[deep + 2]) ||
                                   span_contains(span_skip(name, deep + 2), SPAN("**"))))
        return loader_fail(loader, value, "write agent/** or agent-*", "** must be a whole segment, and stand once");
    /* As on git's command line, a short name is a branch's. */
    if (!span_starts_with(name, SPAN("refs/")) && !span_equal(name, SPAN("**")))
        *pattern = arena_printf(loader->arena, "%srefs/heads/%s", sign, name.ptr);
    return true;
}

static const struct key git_keys[] = {
    {"push", add_ref, offsetof(struct terms, git.refs), .is_list = true, .help = "The refs that may be pushed."},
    {"delete", key_parse_bool, offsetof(struct terms, git.may_delete), .help = "Whether they may be deleted."},
    {"options", add_pattern, offsetof(struct terms, git.options), .is_list = true, .help = "What `push -o` may send."},
};

const struct section git_section = {"under git:", git_keys, COUNT(git_keys)};

bool key_parse_git(struct loader *loader, const struct node *value, void *field)
{
    return section_parse(loader, &git_section, value, loader_terms(loader, field));
}

/* MCP. */

static const struct key mcp_keys[] = {
    {"tools", add_pattern, offsetof(struct terms, mcp.tools), .is_list = true, .help = "The tools that may be called."},
};

const struct section mcp_section = {"under mcp:", mcp_keys, COUNT(mcp_keys)};

bool key_parse_mcp(struct loader *loader, const struct node *value, void *field)
{
    return section_parse(loader, &mcp_section, value, loader_terms(loader, field));
}

/* GraphQL. */

static bool add_operation(struct loader *loader, const struct node *value, void *field)
{
    static const struct span operations[] = {SPAN_INIT("query"), SPAN_INIT("mutation"), SPAN_INIT("subscription")};
    struct patterns *patterns = field;
    for (size_t i = 0; i < COUNT(operations); i++)
        if (span_equal_nocase(span_trim(value->text), operations[i])) {
            *ARENA_PUSH(loader->arena, patterns->items, patterns->count) = operations[i];
            return true;
        }
    return loader_fail(loader, value, "write query, mutation or subscription", "not a kind of GraphQL operation");
}

static bool parse_repository(struct loader *loader, const struct node *value, void *field)
{
    struct span *repository = field;
    return loader_text(loader, value, repository) &&
           (preset_is_repository(*repository) ||
            loader_fail(loader, value, "write it like acme/app, with no wildcard", "expected OWNER/REPO"));
}

static const struct key graphql_keys[] = {
    {"operations", add_operation, offsetof(struct terms, graphql.operations), .is_list = true,
     .help = "The kinds of operation; query unless it is given."},
    {"fields", add_pattern, offsetof(struct terms, graphql.fields), .is_list = true,
     .help = "The fields at the top of an operation; any unless it is given."},
    {"repository", parse_repository, offsetof(struct terms, graphql.repository),
     .help = "The one repository on GitHub that may be read and written."},
};

const struct section graphql_section = {"under graphql:", graphql_keys, COUNT(graphql_keys)};

bool key_parse_graphql(struct loader *loader, const struct node *value, void *field)
{
    struct terms *terms = loader_terms(loader, field);
    struct patterns *operations = &terms->graphql.operations, *fields = &terms->graphql.fields;
    if (!node_find(value, "operations"))
        *ARENA_PUSH(loader->arena, operations->items, operations->count) = SPAN("query");
    if (!node_find(value, "fields"))
        *ARENA_PUSH(loader->arena, fields->items, fields->count) = SPAN("*");
    return section_parse(loader, &graphql_section, value, terms);
}

/* Query parameters and JSON fields. */

static bool add_value(struct loader *loader, const struct node *value, void *field)
{
    struct field_condition *condition = field;
    if (!span_equal_nocase(span_trim(value->text), SPAN("absent")))
        return add_pattern(loader, value, &condition->values);
    condition->may_be_absent = true;
    return true;
}

static bool parse_fields(struct loader *loader, const struct node *map, struct field_conditions *fields)
{
    static const struct key values_key = {.parse = add_value, .is_list = true};
    static const char fix[] = "write {NAME: [PATTERN, …]} or {NAME: absent}";
    if (map->kind != NODE_MAP || !map->count || map->count > 2 * CONDITION_MAX_FIELDS)
        return loader_fail(loader, map, fix, "expected 1 to %d names, each with its values", CONDITION_MAX_FIELDS);
    for (size_t i = 0; i < map->count; i += 2) {
        struct field_condition *field = ARENA_PUSH(loader->arena, fields->items, fields->count);
        if (!loader_text(loader, map->items[i], &field->name) ||
            !key_apply(loader, &values_key, map->items[i + 1], field))
            return false;
        if (!field->values.count && !field->may_be_absent)
            return loader_fail(loader, map->items[i], fix, "%s has no values", field->name.ptr);
    }
    return true;
}

bool key_parse_query(struct loader *loader, const struct node *value, void *field)
{
    return parse_fields(loader, value, &loader_terms(loader, field)->query);
}

static bool parse_path(struct field_condition *field, struct arena *arena)
{
    struct span rest = field->name, name;
    for (bool has_more = true; has_more;) {
        has_more = span_split(rest, '.', &name, &rest);
        bool is_list = span_ends_with(name, SPAN("[]"));
        name.len -= is_list ? strlen("[]") : 0;
        if (!name.len || strcspn(name.ptr, "[]*") < name.len || field->step_count == CONDITION_MAX_STEPS)
            return false;
        *ARENA_PUSH(arena, field->steps, field->step_count) = (struct field_step){name, is_list};
        field->may_be_absent |= is_list;
    }
    return true;
}

bool key_parse_json(struct loader *loader, const struct node *value, void *field)
{
    struct field_conditions *fields = &loader_terms(loader, field)->json;
    if (!parse_fields(loader, value, fields))
        return false;
    for (size_t i = 0; i < fields->count; i++)
        if (!parse_path(&fields->items[i], loader->arena))
            return loader_fail(loader, value->items[2 * i], "write a path such as model or tools[].type",
                               "a field is up to %d names with dots between them, and [] after that of a list",
                               CONDITION_MAX_STEPS);
    return true;
}

/* Budgets. */

static bool parse_amount(struct loader *loader, const struct node *value, uint64_t *amount,
                         bool (*parse)(struct span, uint64_t *, struct error *))
{
    struct span text;
    return loader_text(loader, value, &text) && (parse(text, amount, loader->error) || loader_blame(loader, value)) &&
           (*amount || loader_fail(loader, value, "deny the requests instead", "a budget of nothing"));
}

static bool parse_count(struct loader *loader, const struct node *value, void *field)
{
    return parse_amount(loader, value, field, units_parse_count);
}

static bool parse_size(struct loader *loader, const struct node *value, void *field)
{
    return parse_amount(loader, value, field, units_parse_size);
}

#define MOST(kind) offsetof(struct budget, most[kind])

static const struct key budget_keys[] = {
    [BUDGET_REQUESTS] = {"requests", parse_count, MOST(BUDGET_REQUESTS), .help = "Requests, or relayed connections."},
    [BUDGET_UPLOAD] = {"upload", parse_size, MOST(BUDGET_UPLOAD), .help = "Bytes sent, with paths and headers."},
    [BUDGET_DOWNLOAD] = {"download", parse_size, MOST(BUDGET_DOWNLOAD), .help = "Bytes of the bodies received."},
    [BUDGET_TOKENS] = {"tokens", parse_count, MOST(BUDGET_TOKENS), .help = "Model tokens, in and out."},
    [BUDGET_CONCURRENT] = {"concurrent", parse_count, MOST(BUDGET_CONCURRENT), .help = "Requests under way at once."},
};

const struct section budget_section = {"under budget:", budget_keys, COUNT(budget_keys)};

static const char *const period_names[PERIOD_COUNT] = {
    [PERIOD_HOUR] = "hour", [PERIOD_DAY] = "day", [PERIOD_WEEK] = "week", [PERIOD_MONTH] = "month"};

static bool parse_period(struct loader *loader, const struct node *value, void *field)
{
    return loader_choose(loader, value, period_names, COUNT(period_names), field);
}

#define SHARED(member) offsetof(struct shared_limits, member)

static const struct key shared_budget_keys[] = {
    {"requests", parse_count, SHARED(budget) + MOST(BUDGET_REQUESTS), .help = "Requests."},
    {"upload", parse_size, SHARED(budget) + MOST(BUDGET_UPLOAD), .help = "Bytes sent, with paths and headers."},
    {"download", parse_size, SHARED(budget) + MOST(BUDGET_DOWNLOAD), .help = "Bytes of the bodies received."},
    {"tokens", parse_count, SHARED(budget) + MOST(BUDGET_TOKENS), .help = "Model tokens, in and out."},
    {"per", parse_period, SHARED(period), .help = "Start anew with each hour, day, week or month, in UTC."},
};

const struct section shared_budget_section = {"under shared-budget:", shared_budget_keys, COUNT(shared_budget_keys)};

const char *budget_period_name(enum budget_period period)
{
    return period_names[period];
}

const char *budget_kind_name(enum budget_kind kind)
{
    return budget_keys[kind].name;
}
