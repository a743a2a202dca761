/* Copies files and folders, for scratch mounts that an overlay cannot serve. Calls that fail set errno. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/attributes.h"

/* Makes `name` in `folder`, with what `from` gives. */
MUST_USE bool replica_write(int from, int folder, const char *name, mode_t mode);

/* Takes the size of a copy of the folder from `bytes_left`, if it is no more than that. */
MUST_USE bool replica_reserve(int source, uint64_t *bytes_left);

/* Copies all that is in `source` into the folder `target`, with modes, owners and times, and follows no link. Sockets,
 * pipes, devices and what cannot be read become empty files. */
MUST_USE bool replica_make(int source, const char *target);
