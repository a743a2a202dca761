/* Loads the policy for a command that takes the flags of a task and starts none. */
#pragma once

#include "gateway/cli/options.h"

/* Like `options_load_policy`. It also refuses a name or a label that `run` would refuse, and says so on standard error
 * if the file that `init` writes is here and no policy was named. */
MUST_USE bool dry_run_load_policy(struct options *options, struct policy **out, struct error *error);
