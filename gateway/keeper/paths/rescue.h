/* Keeps a file that was named as an output by mistake: a script after a forgotten file name, or a .env that was meant
 * to be read. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Renames what is at the absolute `path` to PATH.old, or the like, if it is a regular file that is not empty and does
 * not begin as each output of `flag` does. `notice` then gets a line that says so. */
MUST_USE bool rescue_file(const char *path, const char *flag, struct span beginning, struct buffer *notice,
                          struct error *error);
