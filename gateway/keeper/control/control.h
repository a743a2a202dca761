/* Serves a task's control socket. */
#pragma once

#include "gateway/keeper/control/api.h"

struct control;

/* For a task that has been started. Clears away the sockets of dead ones. Gives NULL where there is no usable runtime
 * folder: the task then runs all the same, and cannot be steered. */
struct control *control_open(struct event_base *events, struct task *task, const struct task_order *order,
                             const struct outcome *outcome);

/* For when the task has ended. Runs the loop, to send the last answers. */
void control_close(struct control **pointer);
