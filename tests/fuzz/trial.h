/* Holds a body to the conditions of one fixed policy, which trial.c spells out. */
#pragma once

#include "rules/policy.h"
#include "tests/fuzz/fuzz.h"

/* `request` is "METHOD URL". GitHub is taken to say that an id is acme/app's if it starts with "OURS". */
bool trial_passes(const char *request, const char *media_type, struct pieces body);

/* Loads the text into `*kept` the first time only, since that takes far longer than one input does. */
const struct policy *policy_kept(struct policy **kept, const char *text);
