/* Decides whether one policy can take another's place in a task that is already running. Its rules can change; what the
 * sandbox, the keys and the connections to servers were built from cannot. */
#pragma once

#include "rules/policy.h"

/* Compares the texts of a policy file. An empty `next` is refused: it is more likely half written than meant. */
MUST_USE bool succession_check_file(const char *path, struct span first, struct span next, struct error *error);

/* For a `next` that cannot take the place of `first`: whether going on under `first` could let through what `next`
 * stops. It goes by their texts, and says yes when in doubt. */
bool succession_takes_away(const struct policy *first, struct span first_text, const struct policy *next,
                           struct span next_text);

/* Compares what presets and flags bring as well. */
MUST_USE bool succession_check(const struct policy *first, const struct policy *next, struct error *error);
