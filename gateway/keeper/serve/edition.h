/* A gateway's config with all that it points to: what one start or reload has read, whole or not at all. */
#pragma once

#include <openssl/ssl.h>

#include "base/chain.h"
#include "gateway/keeper/remote/gateway_files.h"
#include "gateway/keeper/serve/config.h"
#include "gateway/keeper/serve/served_policy.h"

struct edition {
    struct config config;            /* its folders are absolute, and its proxy's place has its certificate */
    struct served_policy **policies; /* of the policies that clients may name */
    size_t policy_count;
    char (*token_hashes)[CHAIN_HASH_BYTES]; /* by the client's index */
    SSL_CTX *tls;                           /* the control API's, or NULL */
    struct gateway_files files;             /* for a client that could read the config anyway */
    struct gateway_files shown_files;       /* for any other: they tell nothing of other clients */
    struct arena arena;
};

/* `path` is absolute. Waits for the commands that `answers` lacks, and makes the folders that are missing. `out` needs
 * freeing also after a failure. */
MUST_USE bool edition_load(struct event_base *events, const char *path, struct secret_answers *answers,
                           struct edition **out, struct error *error);

/* NULL if there is none of that name. */
struct served_policy *edition_find(const struct edition *edition, const char *name);

/* Frees its served policies too, so set their count to 0 if they have been taken. */
void edition_free(struct edition **edition);
