/* Makes the files that git finds inside in place of the host's: masked configs, and a few of the user's settings. */
#pragma once

#include "gateway/keeper/guard/git_exclusions.h"

/* Where the exclusions would change `git status`, this folder has a `git` that undoes that. It goes first on PATH. */
#define GIT_WRAPPER_FOLDER "/run/lychgate/bin"

/* Call it once the view is complete. `settings` is more text for the config. `files` then lives in `arena`. */
void git_files_add(const struct guard *guard, const struct git_exclusions *exclusions, struct span settings,
                   struct sandbox_files *files, struct arena *arena);
