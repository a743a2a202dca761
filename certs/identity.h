/* Reads a client certificate, its chain and its key. */
#pragma once

#include <openssl/x509.h>

#include "base/error.h"
#include "base/span.h"

/* All zeros is none. */
struct identity {
    X509 *certificate;
    STACK_OF(X509) * chain; /* those that follow it */
    EVP_PKEY *key;
};

/* Both texts are PEM, and may be the same one. Free `out` after a failure too. */
MUST_USE bool identity_load(struct span certificates, struct span key, struct identity *out, struct error *error);

void identity_free(struct identity *identity);
