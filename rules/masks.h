/* Keeps a path that holds a token out of the log, by putting the path of a rule in its place. */
#pragma once

#include "rules/policy.h"

/* For a rule with `mask-path`. It masks as widely as a deny rule denies, and under every method, scheme and port: a
 * request that is refused holds the token too. */
void masks_add(struct policy *policy, const struct rule *rule);

/* What stands for the path in a record, or NULL if it needs no mask. */
const char *masks_find(const struct policy *policy, struct span host, struct span path);
