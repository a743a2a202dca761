/* What a shared gateway and a client with `--gateway` say to each other. The client keeps the task's front, and the
 * gateway has its gate. The client sends ASK, OPEN, START and END in turn, and each is answered by a parcel of the same
 * type or by PROXY_FAILED. Between START and END the two also pass PROXY_READY, PROXY_STOP, PROXY_ORDER, PROXY_ANSWER
 * and PROXY_FILE, as a keeper and its proxy do. */
#pragma once

#include "gateway/keeper/handout.h"
#include "gateway/keeper/outcome.h"
#include "gateway/keeper/remote/gateway_files.h"

enum { GATEWAY_LINK_VERSION = 1, GATEWAY_PARCEL_MAX_BYTES = 16 << 20 };

enum gateway_parcel {
    GATEWAY_ASK = 200, /* the version and a policy's name; the answer is its path and its abridged text */
    GATEWAY_OPEN,      /* `struct gateway_request`; the answer is `struct gateway_terms` */
    GATEWAY_START,     /* the front's members of `task.start`, as a JSON object; the answer is the chain past that */
    GATEWAY_END,       /* the front's share of the outcome; the answer is the whole task's */
};

struct gateway_request {
    const char *door; /* the kind of front */
    const char *name; /* NULL for none */
    struct string_list labels, argv, denials, environment;
    struct span seed;
};

struct gateway_terms {
    const char *task, *audit;
    struct handout handout;
    size_t credential_count;
    struct gateway_files files;
    int link, log; /* the second is read-only */
};

/* `_pack` fills an empty parcel, type included. What `_unpack` gives is copied into `arena`, and the descriptors become
 * the caller's. */
void gateway_request_pack(const struct gateway_request *request, struct parcel *parcel);
MUST_USE bool gateway_request_unpack(struct parcel *parcel, struct arena *arena, struct gateway_request *out);

void gateway_terms_pack(const struct gateway_terms *terms, struct parcel *parcel);
MUST_USE bool gateway_terms_unpack(struct parcel *parcel, struct arena *arena, struct gateway_terms *out);

/* For both directions. The findings are added to `findings`, and the rest of `out` needs no freeing. */
void gateway_outcome_pack(const struct outcome *outcome, struct parcel *parcel);
MUST_USE bool gateway_outcome_unpack(struct parcel *parcel, struct findings *findings, struct outcome *out);
