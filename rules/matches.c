#include "rules/matches.h"

#include "rules/method.h"
#include "rules/query.h"
#include "rules/readings.h"

void matches_add(struct rule_matches *matches, struct rule_match match, struct arena *arena)
{
    for (size_t i = 0; i < matches->count; i++)
        if (matches->items[i].rule == match.rule) {
            matches->items[i].ways |= match.ways;
            matches->items[i].wide_ways |= match.wide_ways;
            return;
        }
    struct rule_match *place = ARENA_PUSH(arena, matches->items, matches->count);
    for (; place > matches->items && rule_more_specific(place[-1].rule, match.rule) == match.rule; place--)
        *place = place[-1];
    *place = match;
}

bool matches_have(const struct rule_matches *matches, enum condition_kind kind)
{
    for (size_t i = 0; i < matches->count; i++)
        if (matches->items[i].rule->terms->conditions[kind])
            return true;
    return false;
}

static bool takes_part(const struct rule *rule, enum condition_kind kind, uint32_t method)
{
    return rule->role != RULE_GUARD && rule->terms->conditions[kind] && rule->methods & method;
}

const struct rule *matches_find_unmet(const struct rule_matches *matches, enum condition_kind kind,
                                      bool (*meets)(void *context, const struct terms *, struct error *), void *context,
                                      struct error *error)
{
    for (uint32_t methods = matches->methods; methods; methods &= methods - 1) {
        uint32_t method = methods & -methods;
        uint64_t exact = 0, open = 0;
        for (size_t i = 0; i < matches->count; i++)
            if (takes_part(matches->items[i].rule, kind, method)) {
                exact |= matches->items[i].ways;
                open |= matches->items[i].wide_ways;
            }
        const struct rule *unmet = NULL;
        for (size_t i = 0; i < matches->count; i++) {
            const struct rule_match *match = &matches->items[i];
            /* A rule for /A has no say on /a where that has rules of its own. */
            uint64_t ways = match->ways | (match->wide_ways & ~exact);
            if (!takes_part(match->rule, kind, method) || !(ways & open))
                continue;
            if (meets(context, match->rule->terms, unmet ? &(struct error){0} : error))
                open &= ~ways;
            else if (!unmet)
                unmet = match->rule;
        }
        if (open)
            return unmet;
    }
    return NULL;
}

void matches_blame(const struct rule *rule, enum condition_kind kind, struct error *error)
{
    struct error cause = *error;
    if (rule->role == RULE_GUARD)
        error_set(error,
                  "allow the values that are wanted: add a rule for the request whose json condition names that field",
                  "%s, by a guard (%s)", cause.cause, rule->place);
    else
        error_set(error, "widen that condition, or add a rule with another of its kind", "%s, since '%s' has %s",
                  cause.cause, rule->text, rule->terms->conditions[kind]);
}

static bool meets_query(void *query, const struct terms *terms, struct error *error)
{
    return query_meets(query, &terms->query, error);
}

const struct rule *matches_check_head(const struct rule_matches *matches, struct span target, struct arena *arena,
                                      struct error *error)
{
    for (size_t i = 0; matches->methods & METHOD_WS && i < matches->count; i++) {
        const struct rule *rule = matches->items[i].rule;
        if (terms_need_body(rule->terms) || rule->terms->budget.most[BUDGET_TOKENS]) {
            error_set(error, "use plain requests", "a WebSocket's messages are not read, and '%s' has %s", rule->text,
                      rule->terms->text);
            return rule;
        }
    }
    if (!matches_have(matches, CONDITION_QUERY))
        return NULL;
    struct parameters query = query_read(target, arena);
    const struct rule *unmet = matches_find_unmet(matches, CONDITION_QUERY, meets_query, &query, error);
    if (unmet)
        matches_blame(unmet, CONDITION_QUERY, error);
    return unmet;
}

bool match_is_complete(const struct rule_match *match, const struct rule_matches *matches)
{
    return match->ways == READING_ALL_WAYS && !(matches->methods & ~match->rule->methods);
}
