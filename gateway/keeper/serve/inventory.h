/* Lists the files that an edition was read from, and writes to, for clients to keep from their workloads. */
#pragma once

#include "gateway/keeper/serve/edition.h"

/* Fills in the edition's `files` and `shown_files`. `view` and `answers` are those that it was loaded with. */
void inventory_take(struct edition *edition, const char *config_path, const struct view *view,
                    const struct secret_answers *answers);

/* A copy that outlasts its edition. */
struct gateway_files inventory_copy(const struct gateway_files *files, struct arena *arena);
