/* Reads PEM as people paste and join it. OpenSSL alone passes over, in silence, a block that does not start its line.
 */
#pragma once

#include <openssl/x509.h>

#include "base/buffer.h"
#include "base/error.h"

/* Leaves out indentation and byte-order marks, and parts blocks that were joined with no line break. */
void pem_append_tidy(struct buffer *out, struct span text);

/* The tidied text, which BIO_free wipes. */
BIO *pem_open(struct span text);

/* Adds the text's certificates to `out`, and passes over blocks of other kinds. Fails at one that is damaged. */
MUST_USE bool pem_read_certificates(struct span text, STACK_OF(X509) * out, struct error *error);
