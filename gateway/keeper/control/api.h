/* The control API's paths, for one task. */
#pragma once

#include "gateway/keeper/control/call.h"
#include "gateway/keeper/task.h"

/* Set the first three members, and zero the rest. */
struct api {
    struct task *task; /* NULL once it has ended */
    const struct task_order *order;
    const struct outcome *outcome;

    struct call **stoppers; /* that wait for its end */
    size_t stopper_count;
    struct arena arena;
};

/* `context` is the API. */
void api_serve(void *context, struct call *call);

/* For when the task has ended and its log is complete. */
void api_finish(struct api *api);
