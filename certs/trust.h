/* The variables and files that make unmodified clients in a sandbox trust the task's CA. Nothing here starts OpenSSL.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/sandbox_link.h"

/* Where `trust_files` puts the bundle that the variables name. */
#define TRUST_BUNDLE_PATH "/etc/ssl/certs/ca-certificates.crt"

/* NAME=value for each trust variable, for a PEM bundle at `bundle_path`. They do not depend on the CA. */
struct sandbox_strings trust_variables(const char *bundle_path, struct arena *arena);

struct trust_input {
    struct span ca_pem;
    /* Set where a rule relays bytes unopened, so that the workload meets servers' own certificates. The system's roots
     * and `extra_pem` are then trusted too. Otherwise they would only slow each client's start. */
    bool meets_real_servers;
    struct span extra_pem;
    const struct sandbox_spec *spec; /* tells the home, and where the workload will find its programs */
};

/* The result lives in `arena`. */
MUST_USE bool trust_files(const struct trust_input *input, struct arena *arena, struct sandbox_files *out,
                          struct error *error);
