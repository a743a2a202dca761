/* The tasks that clients start through the control API, each behind a proxy port of its own. */
#pragma once

#include "gateway/keeper/control/entry.h"

/* As in `struct api_gateway`. `context` is the server. */
void api_task_create(void *context, struct call *call);
void api_task_renew(void *context, struct call *call, struct entry *entry);
