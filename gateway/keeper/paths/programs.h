/* Finds programs on the host, as a shell would. */
#pragma once

#include "gateway/keeper/paths/view.h"

/* The host's PATH, or the usual one. */
const char *programs_search_path(void);

/* Whether it is a regular file that we may run. */
bool programs_can_run(const char *path);

/* Gives the absolute path of each program of that name in turn, and then NULL. `rest` starts as the search path, of
 * which relative entries are passed over, since they lead into the folder that the task works in. A name with a slash
 * is its own only result, whether it exists or not. */
const char *programs_next(struct span *rest, const char *name, const struct view *view);
