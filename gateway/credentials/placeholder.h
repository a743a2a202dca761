/* Makes the stand-in that a workload gets for a secret. */
#pragma once

#include "base/arena.h"
#include "base/secret.h"

/* The unpredictable part of a placeholder. There is a byte for each character of the longest. */
enum { PLACEHOLDER_NOISE_BYTES = 96 };
struct placeholder_noise {
    char bytes[PLACEHOLDER_NOISE_BYTES];
};

struct placeholder_noise placeholder_noise_new(void);

/* `style` is the credential's `placeholder:` setting: a prefix, "jwt", or empty to take the secret's own prefix if that
 * is a well-known one. `secret` may be NULL. Nothing else of the secret shows, not even its length. The result has a
 * NUL after it. */
struct span placeholder_new(struct span style, const struct secret *secret, struct placeholder_noise noise,
                            struct arena *arena);

/* In the shape of an AWS key's id. */
struct span placeholder_new_aws_key_id(struct placeholder_noise noise, struct arena *arena);

/* Whether `text` has the prefix of a well-known service's keys, and the length of a key. */
bool placeholder_resembles_key(struct span text);
