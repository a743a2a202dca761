#include "gateway/cli/dry_run.h"

#include <stdio.h>
#include <unistd.h>

#include "gateway/cli/command.h"
#include "gateway/keeper/log/task_log.h"

bool dry_run_load_policy(struct options *options, struct policy **out, struct error *error)
{
    if (!options->policy && access(FIRST_POLICY_FILE, F_OK) == 0)
        fputs("lychgate: " FIRST_POLICY_FILE " is not read unless you pass --policy " FIRST_POLICY_FILE "\n", stderr);
    return task_log_check(&(struct task_order){.name = options->name, .labels = options->labels}, error) &&
           options_load_policy(options, out, error);
}
