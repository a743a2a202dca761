/* Reads the kernel's files that have a name and a number on each line. */
#pragma once

#include "base/span.h"

/* The number on the first line that starts with `name`, or 0. */
uint64_t field_number(struct span text, const char *name);
