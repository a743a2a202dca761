/* The variables and files that make unmodified clients in a sandbox trust the task's CA. Nothing here starts OpenSSL.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/sandbox_link.h"

/* The names of those that name a file of roots in PEM, and then NULL. */
extern const char *const trust_bundle_variables[];

/* NAME=value for each of a sandbox. They do not depend on the CA, and the user's own settings should override them. */
struct string_list trust_variables(struct arena *arena);

struct trust_input {
    struct span ca_pem;
    /* Set where a rule relays bytes unopened, so that the workload meets servers' own certificates. The system's roots
     * and `extra_pem` are then trusted too. Otherwise they would only slow each client's start. */
    bool meets_real_servers;
    struct span extra_pem;
};

/* Appends all the roots as one PEM text, the CA first. */
MUST_USE bool trust_append_bundle(const struct trust_input *input, struct buffer *out, struct error *error);

/* The result lives in `arena`. */
MUST_USE bool trust_files(const struct trust_input *input, struct arena *arena, struct sandbox_files *out,
                          struct error *error);
