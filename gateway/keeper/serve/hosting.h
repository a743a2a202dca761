/* The tasks of clients with `--gateway`, which keep the front themselves. */
#pragma once

#include "gateway/keeper/control/lobby.h"

/* As `parcel` in `struct lobby_host`. `context` is the server. */
void hosting_begin(void *context, struct visitor *visitor);
