/* Fetches a secret from a variable, a file or a command. No error shows any of what was read. */
#pragma once

#include "base/secret.h"
#include "gateway/keeper/secret_command.h"

/* A file is also covered in `view`, since it may lie in one of the system's folders that every sandbox shows. */
MUST_USE enum secret_finding secret_source_fetch(const struct secret_source *source, struct view *view,
                                                 struct secret **out, struct error *error);
