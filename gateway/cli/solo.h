/* What the commands that run one task share: the order, the result and the summary. */
#pragma once

#include "gateway/cli/options.h"
#include "gateway/keeper/env_file.h"
#include "gateway/keeper/front.h"

/* Runs the task to its end. A failure may be returned, or put in the outcome. */
typedef bool solo_conduct(struct options *options, const struct task_order *order, struct outcome *outcome,
                          struct error *error);

/* The body of a command's `run`, and its `on_failure`. For a command without OPTIONS_SANDBOX, the policy's `sandbox:`
 * is not looked at, and a failure to start is bad input. */
MUST_USE bool solo_run(solo_conduct *conduct, struct options *options, int *status, struct error *error);
int solo_fail(const struct options *options, const struct error *error);

/* For a front that writes `file` once it is ready. Takes `front`, and leaves no file behind. */
void solo_serve(const struct task_order *order, struct front *front, struct env_file *file, struct outcome *outcome);

/* Writes to standard error, unless the flags ask for quiet. */
void solo_tell(const struct options *options, const struct buffer *text);
