/* What the commands that run one task share: the order, the result and the summary. */
#pragma once

#include "gateway/cli/command.h"
#include "gateway/keeper/order.h"
#include "gateway/keeper/outcome.h"

struct solo {
    /* Without one, the policy's `sandbox:` is not looked at, and a failure to start is bad input. */
    bool has_sandbox;

    /* Runs the task to its end. A failure may be returned, or put in the outcome. */
    bool (*conduct)(struct options *options, const struct task_order *order, struct outcome *outcome,
                    struct error *error);
};

/* These two are the bodies of a command's `run` and `on_failure`. */
MUST_USE bool solo_run(const struct solo *solo, struct options *options, int *status, struct error *error);
int solo_fail(const struct solo *solo, const struct options *options, const struct error *error);

/* Writes to standard error, unless the flags ask for quiet. */
void solo_tell(const struct options *options, const struct buffer *text);
