/* What a person can order a running task's proxy to do, and what it answers. */
#pragma once

#include "base/parcel.h"

enum steering_verb {
    STEER_GRANT,     /* the text is a rule */
    STEER_REVOKE,    /* likewise */
    STEER_RELOAD,    /* the text is the policy file's */
    STEER_GRANTS,    /* lists what has been granted and revoked */
    STEER_APPROVE,   /* the text is a held request's id */
    STEER_REFUSE,    /* likewise */
    STEER_APPROVALS, /* lists the held requests */
    STEER_NOTE,      /* the text is the `action` of a `policy` record */
    STEER_VERBS,
};

struct steering_order {
    enum steering_verb verb;
    struct span text;
    uint64_t lasts_us; /* of a grant; 0 for the rest of the task */
};

struct steering_answer {
    struct span json; /* empty if the order failed */
    struct error error;
};

/* A held request's id, divided by this, is its task's serial number, so that ids differ across a gateway. */
enum { STEERING_IDS_PER_TASK = 1000 * 1000 };

enum { STEERING_ANSWER_MAX_BYTES = 4 << 20 };

/* `_pack` fills an empty parcel, type included. What `_unpack` gives points into the parcel. */
void steering_order_pack(const struct steering_order *order, struct parcel *parcel);
struct steering_order steering_order_unpack(struct parcel *parcel);

void steering_answer_pack(const struct steering_answer *answer, struct parcel *parcel);
struct steering_answer steering_answer_unpack(struct parcel *parcel);
