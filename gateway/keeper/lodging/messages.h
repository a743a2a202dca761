/* What a shared gateway and a client with `--gateway` say to each other. The client keeps the task's front, and the
 * gateway has its gate. The client sends ASK, OPEN, START and END in turn, and each is answered by a parcel of the same
 * type or by PROXY_FAILED. Between START and END the two also pass PROXY_READY, PROXY_STOP, PROXY_ORDER, PROXY_ANSWER
 * and PROXY_FILE, as a keeper and its proxy do. */
#pragma once

#include "gateway/keeper/handout.h"
#include "gateway/keeper/outcome.h"

enum { LODGING_VERSION = 1, LODGING_MAX_BYTES = 16 << 20 };

enum lodging_parcel {
    LODGING_ASK = 200, /* the version and a policy's name; the answer is its path and its abridged text */
    LODGING_OPEN,      /* `struct lodging_request`; the answer is `struct lodging_terms` */
    LODGING_START,     /* the front's members of `task.start`, as a JSON object; the answer is the chain past that */
    LODGING_END,       /* the front's share of the outcome; the answer is the whole task's */
};

struct lodging_request {
    const char *door; /* the kind of front */
    const char *name; /* NULL for none */
    struct string_list labels, argv, denials, environment;
    struct span seed;
};

struct lodging_terms {
    const char *task, *audit;
    struct handout handout;
    size_t credential_count;
    int link, log; /* the second is read-only */
};

/* `_pack` fills an empty parcel, type included. What `_unpack` gives is copied into `arena`, and the descriptors become
 * the caller's. */
void lodging_request_pack(const struct lodging_request *request, struct parcel *parcel);
MUST_USE bool lodging_request_unpack(struct parcel *parcel, struct arena *arena, struct lodging_request *out);

void lodging_terms_pack(const struct lodging_terms *terms, struct parcel *parcel);
MUST_USE bool lodging_terms_unpack(struct parcel *parcel, struct arena *arena, struct lodging_terms *out);

/* For both directions. The findings are added to `findings`, and the rest of `out` needs no freeing. */
void lodging_outcome_pack(const struct outcome *outcome, struct parcel *parcel);
MUST_USE bool lodging_outcome_unpack(struct parcel *parcel, struct findings *findings, struct outcome *out);
