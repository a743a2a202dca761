/* The front of `lychgate run`: a sandbox, which a shim builds and in which it starts the workload. */
#pragma once

#include "gateway/keeper/front.h"

/* Takes the shim. `streams` must hold the workload's three by `task_open`, and they stay the caller's. */
struct front *sandbox_front_new(struct child *shim, const int *streams);
