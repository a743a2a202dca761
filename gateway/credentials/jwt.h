/* Signs JSON Web Tokens with RS256 (RFC 7519 and 7518), as GitHub and Google ask. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the token. `claims` is a JSON object, `private_key` an RSA key in PEM, and `key_id` may be NULL. */
MUST_USE bool jwt_sign(struct span claims, struct span private_key, const char *key_id, struct buffer *out,
                       struct error *error);
