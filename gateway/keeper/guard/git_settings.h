/* Follows git's config files: protects what they include and the hooks that they name, and masks their secrets. */
#pragma once

#include "gateway/keeper/guard/guard.h"

/* Reads the config of the system and the user. Call it first. */
void git_settings_read_users(struct guard *guard);

/* Reads the config in a git folder. A relative core.hooksPath starts from `hooks_start_from`. */
void git_settings_guard(struct guard *guard, const char *git_folder, const char *hooks_start_from);
