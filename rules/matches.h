/* The rules with terms that bear on one request, and how their conditions combine. */
#pragma once

#include "rules/rule.h"

/* Terms bind as widely as a deny rule does. If they did not, a server that takes /MCP/ for /mcp would serve it under
 * a plain rule for the whole host. */
struct rule_match {
    const struct rule *rule;
    uint64_t ways;      /* of reading the path, as in rules/readings.h, under which the rule matches */
    uint64_t wide_ways; /* under which it does if letter case and a last slash are ignored */
};

struct rule_matches {
    struct rule_match *items; /* the most specific first */
    size_t count;
    uint32_t methods; /* of the request */
};

void matches_add(struct rule_matches *matches, struct rule_match match, struct arena *arena);

/* Whether any of the rules, guards included, has a condition of the kind. */
bool matches_have(const struct rule_matches *matches, enum condition_kind kind);

/* Wherever rules have conditions of the kind, one of them must be met: under each method, and each reading of the path.
 * Gives NULL if that holds, or else the most specific rule that `meets` refused, with its error. Guards take no part.
 */
MUST_USE const struct rule *matches_find_unmet(const struct rule_matches *matches, enum condition_kind kind,
                                               bool (*meets)(void *context, const struct terms *, struct error *),
                                               void *context, struct error *error);

/* The same for what a request's head can show: its query, and that it opens no WebSocket where a body must be read. */
MUST_USE const struct rule *matches_check_head(const struct rule_matches *matches, struct span target,
                                               struct arena *arena, struct error *error);

/* Puts the rule's condition before the error's cause, and says how to lift it. */
void matches_blame(const struct rule *rule, enum condition_kind kind, struct error *error);

/* Whether the rule matches under every method and every reading. */
bool match_is_complete(const struct rule_match *match, const struct rule_matches *matches);
