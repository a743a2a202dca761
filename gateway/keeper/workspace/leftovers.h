/* Measures and removes what tasks have left in a folder. No link is followed. */
#pragma once

#include "base/attributes.h"

/* The bytes that it takes on the disk, as far as it can be read. */
uint64_t leftovers_weigh(const char *path);

/* Empties an open folder, however deep it is and whatever the modes in it. Sets errno on failure. */
MUST_USE bool leftovers_clear(int folder);
