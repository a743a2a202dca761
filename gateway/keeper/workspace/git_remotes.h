/* Writes the settings with which git uses the task's credentials: HTTPS in the place of SSH, and a helper that gives
 * the placeholder. */
#pragma once

#include "rules/policy.h"

/* Text for git's config; empty if no scope could hold a repository. `placeholders` are a handout's. */
struct span git_remotes_configure(const struct policy *policy, const struct span *placeholders, struct arena *arena);
