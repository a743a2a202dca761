/* Builds the workload's environment, which starts empty and is never a filtered copy of ours. */
#pragma once

#include "gateway/keeper/order.h"

/* All but the placeholders, as NAME=value. It lives in the view's arena. */
struct string_list environment_make(const struct task_order *order);

/* Each takes the place of an earlier one of its name. */
void environment_put_all(struct string_list *environment, const struct string_list *entries, struct arena *arena);

/* For what `environment_make` gave. A folder that PATH has already keeps its place. */
void environment_extend_path(struct string_list *environment, const char *folder, bool goes_first, struct arena *arena);
