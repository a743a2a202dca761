/* Serves a task's control socket. */
#pragma once

#include "gateway/keeper/task.h"

struct control;

/* For a task that has been started. Clears away the sockets of dead ones. Gives NULL where there is no usable runtime
 * folder: the task then runs all the same, and cannot be steered. */
struct control *control_open(struct event_base *events, struct task *task, const struct task_order *order,
                             const struct outcome *outcome);

/* Takes one of the task's records. Accepts NULL. */
void control_hear(struct control *control, struct span record);

/* For when the task has ended. Runs the loop, to send the last answers. */
void control_close(struct control **pointer);
