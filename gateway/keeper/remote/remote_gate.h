/* The client's end of `--gateway`: a gate that is kept by `lychgate serve`. */
#pragma once

#include "gateway/keeper/gate.h"

struct gateway {
    const char *path; /* of its socket */
    int channel;
};

/* Connects, and puts the path and the text of the gateway's policy `name` into `input`, whose flags must not widen it.
 * The texts live in `arena`. */
MUST_USE bool gateway_connect(struct gateway *gateway, const char *name, struct policy_input *input,
                              struct arena *arena, struct error *error);

/* Takes the channel. */
struct gate *remote_gate_new(struct gateway *gateway);
