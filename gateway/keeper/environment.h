/* Builds the workload's environment, which starts empty and is never a filtered copy of ours. */
#pragma once

#include "base/proxy_link.h"
#include "gateway/keeper/order.h"

/* All but the placeholders, as NAME=value. It lives in the view's arena. */
struct string_list environment_make(const struct task_order *order);

/* `credentials` are in the policy's order. */
void environment_add_placeholders(struct string_list *environment, const struct task_order *order,
                                  const struct proxy_credential *credentials);
