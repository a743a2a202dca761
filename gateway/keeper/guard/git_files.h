/* Makes the files that git finds inside in place of the host's: masked configs, and a few of the user's settings. */
#pragma once

#include "gateway/keeper/guard/guard.h"

/* Call it once the view is complete. `settings` is more text for the config. `files` then lives in `arena`. */
void git_files_add(const struct guard *guard, struct span settings, struct sandbox_files *files, struct arena *arena);
