/* The system's roots as one PEM file, and the paths at which distributions keep it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Ends with NULL. */
extern const char *const bundle_paths[];

/* Appends the first of them that exists. A machine may have none. */
MUST_USE bool bundle_read_system(struct buffer *out, struct error *error);
