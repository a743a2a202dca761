/* The front of `lychgate proxy`, and of a gateway's own tasks: a port that clients use as their proxy or base URL. */
#pragma once

#include "certs/trust.h"
#include "gateway/keeper/front.h"
#include "gateway/keeper/fronts/door_place.h"

/* What a client needs. It lasts for the call that it is given to. */
struct door_offer {
    struct span address;          /* HOST:PORT */
    struct string_list variables; /* NAME=value: the proxy's, LYCHGATE_URL and the placeholders */
    struct trust_input trust;     /* for `trust_append_bundle` */
};

struct door_listener {
    /* The proxy is ready. A failure ends the task. */
    bool (*ready)(void *context, const struct door_offer *offer, struct error *error);
    void *context;
};

/* Opens the port at once. `place` is copied, but its texts must outlive the front. */
MUST_USE bool door_front_new(const struct door_place *place, const struct door_listener *listener, struct front **out,
                             struct error *error);

/* Ends the task of such a front, and puts on record that its time was up. */
void door_front_time_out(struct front *front, uint64_t after_ms);
