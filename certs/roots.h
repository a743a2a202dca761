/* The roots against which upstream servers are verified. */
#pragma once

#include <openssl/types.h>

#include "base/error.h"
#include "base/span.h"

enum roots_loading {
    ROOTS_ON_DEMAND, /* each is read when a handshake first needs it, from `roots_folders` */
    ROOTS_AT_ONCE,   /* no file is opened later, which costs some 40 ms now */
};

/* The system's roots and those in `extra_pem`, which may be empty. Release the store with X509_STORE_free, or give it
 * to SSL_CTX_set_cert_store. */
MUST_USE bool roots_load(struct span extra_pem, enum roots_loading loading, X509_STORE **out, struct error *error);

/* The folders that ROOTS_ON_DEMAND reads, the targets of its links included, and then NULL. Some may not exist. */
extern const char *const roots_folders[];
