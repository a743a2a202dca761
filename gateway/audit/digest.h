/* SHA-256, as the audit log uses it. */
#pragma once

#include "base/chain.h"
#include "base/span.h"

void audit_digest(struct span bytes, char out[static CHAIN_HASH_BYTES]);

/* Moves the chain past a record, given without its newline. */
void audit_chain_advance(struct chain *chain, struct span line);
