/* Writes the kernel's settings, such as those in /proc. */
#pragma once

#include "base/error.h"

/* The file must exist, and gets `text` in one write. */
MUST_USE bool setting_write(const char *path, const char *text, struct error *error);
