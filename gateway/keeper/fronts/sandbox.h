/* The front of `lychgate run`: a sandbox, which a shim builds and in which it starts the workload. */
#pragma once

#include "gateway/keeper/front.h"

/* Starts the shim at once, so that it gets ready while the keeper does. `streams` must hold the workload's three by
 * `task_open`, and they stay the caller's. */
MUST_USE bool sandbox_front_new(const int *streams, struct front **out, struct error *error);
