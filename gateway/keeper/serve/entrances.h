/* Opens the sockets that a gateway's config names, and clears them away again. */
#pragma once

#include "gateway/keeper/control/acceptor.h"
#include "gateway/keeper/serve/config.h"

/* A Unix socket appears only once it listens, in the place of one that a dead gateway has left. `open_count` tells how
 * many there are to remove, also after a failure. */
MUST_USE bool entrances_open(const struct config *config, struct acceptor *acceptor, size_t *open_count,
                             struct error *error);

void entrances_remove(const struct config *config, size_t open_count);
