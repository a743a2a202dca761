/* What the commands that run one task share: the order, the result and the summary. */
#pragma once

#include "gateway/cli/options.h"
#include "gateway/keeper/front.h"
#include "gateway/keeper/paths/env_file.h"

/* Runs the task to its end. A failure may be returned, or put in the outcome. */
typedef bool single_task_conduct(struct options *options, const struct task_order *order, struct outcome *outcome,
                                 struct error *error);

/* The body of a command's `run`, and its `on_failure`. For a command without OPTIONS_SANDBOX, the policy's `sandbox:`
 * is not looked at, and a failure to start is bad input. */
MUST_USE bool single_task_run(single_task_conduct *conduct, struct options *options, int *status, struct error *error);
int single_task_fail(const struct options *options, const struct error *error);

/* For a front that writes `file` once it is ready. Takes `front`, and leaves no file behind. */
MUST_USE bool single_task_serve(const struct options *options, const struct task_order *order, struct front *front,
                                struct env_file *file, struct outcome *outcome, struct error *error);

/* Says that the file is written. From now on, a failure is no longer one to start. */
void single_task_announce(const struct options *options, const struct buffer *text, struct outcome *outcome);

/* Writes to standard error, unless the flags ask for quiet. */
void single_task_tell(const struct options *options, const struct buffer *text);
