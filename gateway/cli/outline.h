/* Prints a command's answer from one JSON value: as JSON for programs, or as an indented outline for people. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"
#include "rules/rule.h"

/* A printable JSON string, whatever the bytes. NULL gives null. */
json_t *outline_string(const char *text);

/* With its conditions and limits. */
json_t *outline_rule(const struct rule *rule);
json_t *outline_span(struct span text);

/* Takes `answer`, an object. The outline leaves out what is null, false or empty. */
void outline_append(struct buffer *out, json_t *answer, bool as_json);
