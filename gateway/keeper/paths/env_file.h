/* Writes --env-file, from which a workload that lychgate did not start learns what it needs, and the CA beside it. */
#pragma once

#include "certs/trust.h"
#include "rules/policy.h"

struct env_file {
    const char *path, *ca_path; /* absolute */
    int written;                /* open and locked for as long as the task runs; -1 until then */
};

/* Checks that the file can go there. Its paths live in `arena`. */
MUST_USE bool env_file_locate(const char *path, struct arena *arena, struct env_file *out, struct error *error);

/* Removes one that no running task holds, since the file's presence tells that the gateway is ready. Any other file is
 * rescued, as paths/rescue.h has it. */
MUST_USE bool env_file_clear(const struct env_file *file, struct buffer *notice, struct error *error);

/* Appends a NAME=value line for each of `variables`, and for each trust variable, which then names `ca_path`. */
void env_file_append(struct buffer *out, const struct string_list *variables, const char *ca_path);

/* Each of the two appears whole, the CA first. */
MUST_USE bool env_file_write(struct env_file *file, const struct string_list *variables,
                             const struct trust_input *trust, struct error *error);

/* Removes both, unless another task has put its own there since. */
void env_file_remove(struct env_file *file);
