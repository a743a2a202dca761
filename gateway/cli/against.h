/* Finds the recorded requests that a policy would judge differently. */
#pragma once

#include <jansson.h>

#include "rules/policy.h"

/* `logs` are files or tasks. Adds the member "against" to `answer`. */
MUST_USE bool against_compare(const struct policy *policy, const struct string_list *logs, json_t *answer,
                              struct error *error);
