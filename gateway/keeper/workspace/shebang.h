/* Reads from a program's first bytes what runs it. */
#pragma once

#include "base/arena.h"

/* False unless `path` is an executable ELF file or script, which keeps a key from passing for a program where all files
 * are executable. `interpreter` gets an absolute path, a name that `env` would look for, or NULL. */
MUST_USE bool shebang_read(const char *path, struct arena *arena, const char **interpreter);
