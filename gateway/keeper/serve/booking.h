/* The tasks that clients start through the control API, each behind a proxy port of its own. */
#pragma once

#include "gateway/keeper/control/entry.h"

/* As in `struct api_gateway`. `context` is the server. */
void booking_create(void *context, struct call *call);
void booking_renew(void *context, struct call *call, struct entry *entry);
