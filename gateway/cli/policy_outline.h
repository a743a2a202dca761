/* Describes a loaded policy as one JSON value, and leaves out whatever could hold a secret. */
#pragma once

#include "gateway/cli/outline.h"

/* An object, for `outline_append`. */
json_t *policy_outline(const struct policy *policy);
