/* Follows git's config files: protects what they include and the hooks that they name, and masks their secrets. */
#pragma once

#include "gateway/keeper/guard/guard.h"

/* A folder inside. git stops if it is given that as an ignore file, and would pass over one that is missing. */
#define GIT_UNSEEN_EXCLUDES "/etc/gitignore-is-not-mounted"

/* Reads the config of the system and the user. Call it first. */
void git_settings_read_users(struct guard *guard);

/* Reads the config in a git folder. A relative core.hooksPath starts from `hooks_start_from`. */
void git_settings_guard(struct guard *guard, const char *git_folder, const char *hooks_start_from);

/* Gives the user's settings as they are for this repository, and sees to an ignore file that its own config names. Call
 * it once all is covered and masked. */
struct git_choices git_settings_choose(struct guard *guard, const struct repository *repository);
