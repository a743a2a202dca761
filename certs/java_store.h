/* Writes certificates as a trust store that Java reads: PKCS #12 (RFC 7292), with no password. */
#pragma once

#include "base/arena.h"

/* `certificates` are in DER. */
struct span java_store_new(const struct span *certificates, size_t count, struct arena *arena);
