/* Keeps a refresh token's file up to date. Many servers take each refresh token only once, and end the whole login if
 * they see one twice. */
#pragma once

#include "base/error.h"
#include "base/secret.h"

/* Waits until no other process is renewing from the file, and gives the descriptor that keeps the rest waiting. `path`
 * is free of links, here and below. */
MUST_USE bool token_file_lock(const char *path, int *out, struct error *error);

/* Replaces the file in one step, with the same owner and mode. With a JSON `pointer`, only that field changes. */
MUST_USE bool token_file_save(const char *path, const char *pointer, const struct secret *token, struct error *error);
