/* Checks the readers that take a path, on a file in a temporary folder. Each says whether the content was accepted. */
#pragma once

#include "base/arena.h"

/* An interpreter is one whole word of the first line. */
bool files_check_shebang(struct span content, struct arena *arena);

/* A .git file's pointer is what follows "gitdir: ", and leads to a tidy path. */
bool files_check_pointer(struct span content, struct arena *arena);
