/* Judges the conditions of git's `includeIf` for a repository, as it is before the task starts. */
#pragma once

#include "gateway/keeper/guard/repository.h"

/* `folder` holds the config file that states the condition. `place` is any folder in the repository's work tree. */
bool git_condition_holds(const struct view *view, struct span condition, const char *folder, const char *place);
