/* Lays a summary out as one HTML page, which has no script and loads nothing. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

void page_append(struct buffer *out, const json_t *summary);
