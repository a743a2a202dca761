/* Tries for real what tasks need: one feature in a shim, or a whole task that does nothing. */
#pragma once

#include <jansson.h>

#include "base/sandbox_link.h"

MUST_USE bool rehearse_feature(enum sandbox_feature feature, struct error *error);

/* Runs `lychgate run` with a CPU quota and a temporary folder mounted in `mode`, such as "ro", and leaves nothing
 * behind. On success the caller owns `start`, the task's first record. */
MUST_USE bool rehearse_task(const char *mode, json_t **start, struct error *error);
