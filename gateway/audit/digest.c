#include "gateway/audit/digest.h"

/* The EVP interface loads providers on first use, which takes milliseconds, and allocates for every hash. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

void audit_digest(struct span bytes, char out[static CHAIN_HASH_BYTES])
{
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, bytes.ptr, bytes.len);
    SHA256_Final((unsigned char *)out, &context);
}

void audit_chain_advance(struct chain *chain, struct span line)
{
    audit_digest(line, chain->prev);
    chain->seq++;
}
