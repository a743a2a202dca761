/* Writes a Jansson value that may hold a workload's text. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* Compact, and in printable ASCII, so that no control or direction override stands in it as itself. */
void dump_append(struct buffer *out, const json_t *value);
