/* A task's certificate authority, whose keys exist only in this process's memory. */
#pragma once

#include <openssl/types.h>

#include "base/error.h"
#include "base/host.h"

enum { AUTHORITY_MAX_CACHED_LEAVES = 512 };

struct authority;

/* Times are the wall clock's. */
MUST_USE bool authority_new(uint64_t now_us, struct authority **out, struct error *error);

/* The CA's certificate. Valid until the authority is freed. */
struct span authority_pem(const struct authority *authority);

/* The key of every leaf. Borrowed. */
EVP_PKEY *authority_leaf_key(const struct authority *authority);

/* A server certificate for `host` that is valid at `now_us`, or NULL if OpenSSL fails. It is borrowed until the next
 * call; SSL_use_certificate takes a reference of its own. Clients hold the CA, so no chain goes with it. */
MUST_USE X509 *authority_leaf(struct authority *authority, const struct host *host, uint64_t now_us);

void authority_free(struct authority **authority);
