/* Tells who is at the other end of a connection, and what the config lets that client do. */
#pragma once

#include "gateway/keeper/control/call.h"
#include "gateway/keeper/serve/edition.h"

/* What a client has proved. It outlasts a reload, and what it is worth may not. */
struct claim {
    const char *key;    /* as in `struct api_client` */
    const char *holder; /* the name of a token's client; NULL for a local user */
    uid_t uid;
    gid_t *groups;
    size_t group_count;
};

/* By the `Authorization` field if there is one, or else by the peer of `local`, which is -1 for TCP. Gives STATUS_OK if
 * that is a client. `out` lives in `arena`. */
MUST_USE enum status claim_read(const struct edition *edition, int local, struct span authorization,
                                struct arena *arena, struct claim *out, struct error *error);

/* What all the config's entries that match it give together. False if there is none. */
MUST_USE bool claim_resolve(const struct edition *edition, const struct claim *claim, struct api_client *out);

/* That policy, or NULL if the client may not name it. */
struct served_policy *claim_find_policy(const struct edition *edition, const struct claim *claim, const char *name,
                                        struct error *error);

/* For a person, and for the log. It lives in `arena`. */
const char *claim_name(const struct claim *claim, struct arena *arena);
