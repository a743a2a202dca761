/* Prints a command's answer from one JSON value: as JSON for programs, or as an indented outline for people. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"
#include "rules/policy.h"

/* A printable JSON string, whatever the bytes. NULL gives null. */
json_t *outline_string(const char *text);

/* With its conditions and limits. */
json_t *outline_rule(const struct rule *rule);
json_t *outline_span(struct span text);

/* NULL for none. */
json_t *outline_rate(const struct rate *rate);

/* Adds a credential's rates and budgets to `object`, under their keys. */
void outline_add_limits(json_t *object, const struct policy_credential *credential);

/* Takes `answer`, an object. The outline leaves out what is null, false or empty. */
void outline_append(struct buffer *out, json_t *answer, bool as_json);
