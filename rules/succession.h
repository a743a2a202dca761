/* Decides whether one policy can take another's place in a task that is already running. Its rules can change; what the
 * sandbox, the keys and the connections to servers were built from cannot. */
#pragma once

#include "rules/policy.h"

/* Compares the texts of a policy file. An empty `next` is refused: it is more likely half written than meant. */
MUST_USE bool succession_check_file(const char *path, struct span first, struct span next, struct error *error);

/* Compares what presets and flags bring as well. */
MUST_USE bool succession_check(const struct policy *first, const struct policy *next, struct error *error);
