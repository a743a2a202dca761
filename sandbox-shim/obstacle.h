/* Finds out why this machine refused a step that sandboxes need. */
#pragma once

#include "base/error.h"

/* As `error_set_errno`, with a fix that fits this machine. */
PRINTF(2, 3) bool obstacle_explain(struct error *error, const char *format, ...);
