/* Runs one sandbox as this process's own job, with its standard streams and its terminal. */
#pragma once

#include "gateway/keeper/order.h"
#include "gateway/keeper/outcome.h"

/* Returns when the task is over and its output has been passed on. Any failure goes into `outcome`. */
void foreground_run(const struct task_order *order, struct outcome *outcome);
