/* The policies that are built into the binary, from rules/presets/. */
#pragma once

#include "rules/policy.h"

/* The text is a policy file whose first line is a comment that sums it up. It takes a parameter by using one of the
 * variables that presets.c lists, such as $REGISTRY. */
struct preset {
    const char *name, *text;
};

/* In order of name. rules/presets.mk makes these. */
extern const struct preset presets[];
extern const size_t preset_count;

/* Accepts "NAME" or "NAME=PARAMETER". `parameter` points into `use`, and is empty if there is none. */
MUST_USE bool preset_find(struct span use, const struct preset **out, struct span *parameter, struct error *error);

/* Appends the preset as an ordinary policy file, with the parameter written in. */
MUST_USE bool preset_expand(const struct preset *preset, struct span parameter, struct buffer *out,
                            struct error *error);

/* Loads a preset that a policy uses as a policy of its own, tests included. */
MUST_USE bool preset_load(const struct policy_use *use, struct policy **out, struct error *error);

struct span preset_summary(const struct preset *preset);

/* What follows the name where it is used: "=OWNER/REPO", say, or "". */
const char *preset_usage(const struct preset *preset);

/* Whether it is a plain OWNER/REPO. */
bool preset_is_repository(struct span value);
