/* `lychgate run`: one task, from start to end. */

#include "base/text.h"
#include "gateway/cli/command.h"
#include "gateway/cli/single_task.h"
#include "gateway/keeper/foreground.h"

static void tell_of_empty_home(const struct options *options, const struct view *view)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_append_string(&text, "lychgate: the task starts in an empty home, since ");
    text_append_printable(&text, span_view_string(view->current_folder));
    buffer_append_string(&text, " is too much to show it; start from a project's folder, or use --mount\n");
    single_task_tell(options, &text);
}

static bool conduct(struct options *options, const struct task_order *order, struct outcome *outcome,
                    struct error *error)
{
    if (options->operands.count == 0)
        return error_set(error, "put it after the flags: lychgate run -- COMMAND…", "there is no command to run");
    if (order->view->is_current_folder_withheld)
        tell_of_empty_home(options, order->view);
    CLEANUP(guard_free) struct guard guard = {0};
    guard_plan(&guard, order->view);
    struct tools tools;
    if (!tools_plan(&tools, &guard, options->operands.items[0], error))
        return false;
    single_task_tell(options, &guard.notice);
    struct task_order sandboxed = *order;
    sandboxed.guard = &guard;
    sandboxed.tools = &tools;
    foreground_run(&sandboxed, outcome);
    CLEANUP(buffer_free) struct buffer hints = {0};
    wants_append_summary(&outcome->wants, &tools, &hints);
    single_task_tell(options, &hints);
    return true;
}

static bool run(struct options *options, int *status, struct error *error)
{
    return single_task_run(conduct, options, status, error);
}

const struct command run_command = {
    .name = "run",
    .usage = "[FLAGS] -- COMMAND [ARGUMENT…]",
    .summary = "Run a command in a sandbox whose only way out is the gateway.",
    .groups = OPTIONS_POLICY | OPTIONS_SANDBOX | OPTIONS_TASK | OPTIONS_GATEWAY | OPTIONS_JSON | OPTIONS_COMMAND_LINE,
    .max_operands = SIZE_MAX,
    .run = run,
    .on_failure = single_task_fail,
};
