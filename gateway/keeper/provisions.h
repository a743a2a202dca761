/* Gathers from the host all that a task's policy points to, and checks that no secret would get into the sandbox. */
#pragma once

#include "base/proxy_link.h"
#include "gateway/keeper/order.h"

/* Starts as all zeros. Texts live in the view's arena. */
struct provisions {
    struct proxy_start start; /* but for the task, its log and the shim */
    struct string_list environment;
};

/* An error's cause starts with the place in the policy. `out` needs releasing also after a failure. */
MUST_USE bool provisions_gather(const struct task_order *order, struct provisions *out, struct error *error);

/* Wipes the secrets and closes the listeners, which the keeper has no use for once the proxy has them. */
void provisions_release(struct provisions *provisions);
