/* Holds a body to the conditions of one fixed policy, which trial.c spells out. */
#pragma once

#include "tests/fuzz/fuzz.h"

/* `request` is "METHOD URL". GitHub is taken to say that an id is acme/app's if it starts with "OURS". */
bool trial_passes(const char *request, const char *media_type, struct pieces body);
