/* Finds what in a valid policy is likely a mistake: rules with no effect, and rules that open a known way out. */
#pragma once

#include "rules/policy.h"

/* Gives sentences that start with their place, kept in `arena`. A preset's own rules are passed over. */
struct string_list review_policy(const struct policy *policy, struct arena *arena);

/* A deny rule that leaves `rule` nothing to allow, or NULL. It misses one that takes more than a comparison to see. */
const struct rule *review_find_denying(const struct policy *policy, const struct rule *rule);
