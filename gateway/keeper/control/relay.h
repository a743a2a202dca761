/* Answers a call with what tasks' proxies say to an order. One that hangs keeps the call waiting only for a while. */
#pragma once

#include "gateway/keeper/control/entry.h"

void relay_order(struct loop *loop, struct call *call, const struct entry *entry, const struct steering_order *order);

/* Of `only`, or with NULL of every task that the caller sees. */
void relay_list_approvals(struct loop *loop, struct call *call, const struct roster *roster, const struct entry *only);
