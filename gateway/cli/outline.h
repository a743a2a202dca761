/* Prints a command's answer from one JSON value: as JSON for programs, or as an indented outline for people. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "rules/policy.h"

/* Printable JSON strings, whatever the bytes. NULL gives null. */
json_t *outline_span(struct span text);
json_t *outline_string(const char *text);
json_t *outline_strings(const struct string_list *strings);

/* With its conditions and limits. */
json_t *outline_rule(const struct rule *rule);

/* NULL for none. */
json_t *outline_rate(const struct rate *rate);

/* Adds a credential's rates and budgets to `object`, under their keys. */
void outline_add_limits(json_t *object, const struct policy_credential *credential);

/* Takes `answer`, an object. The outline leaves out what is null, false or empty. */
void outline_append(struct buffer *out, json_t *answer, bool as_json);
