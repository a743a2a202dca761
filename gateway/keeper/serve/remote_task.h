/* The tasks of clients with `--gateway`, which keep the front themselves. */
#pragma once

#include "gateway/keeper/control/acceptor.h"

/* As `parcel` in `struct acceptor_host`. `context` is the server. */
void remote_task_begin(void *context, struct visitor *visitor);
