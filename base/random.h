/* Unpredictable bytes from the kernel, which cost no library start-up. */
#pragma once

#include "base/attributes.h"

/* Ends the process if the kernel has none to give. */
void random_fill(void *out, size_t size);
