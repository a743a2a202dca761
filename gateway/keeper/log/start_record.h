/* Describes a task for its first record: who started it, under which policy, and behind which front. */
#pragma once

#include "gateway/keeper/front.h"

/* Emits the members of `task.start`, but for those that every record has. */
void start_record_emit(struct buffer *out, const struct front *front);
