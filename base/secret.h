/* Holds a secret in a type that no log or error call accepts. */
#pragma once

#include "base/span.h"

struct secret;

struct secret *secret_new(struct span bytes);

/* NULL gives NULL. */
struct secret *secret_copy(const struct secret *secret);

/* The only way to the bytes, so one search finds every use. Valid until the secret is freed. NULL has none. */
struct span secret_expose(const struct secret *secret);

struct secret *secret_take(struct secret **source);

/* Wipes the bytes. */
void secret_free(struct secret **secret);
