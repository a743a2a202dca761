/* The gate of a task whose secrets, proxy and log are this process's own. */
#pragma once

#include "gateway/keeper/gate.h"

/* Starts its proxy at once, so that it gets ready while the keeper does. */
MUST_USE bool local_gate_new(struct gate **out, struct error *error);

/* For such a gate, as `task_restock`. */
void local_gate_restock(struct gate *gate, const struct secret_set *secrets);
