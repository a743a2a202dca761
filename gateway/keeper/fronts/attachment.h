/* The front of `lychgate attach`: a shim that is the only network of a container, a machine or a segment. */
#pragma once

#include "certs/trust.h"
#include "gateway/keeper/front.h"

/* The texts must outlive the front. */
struct attachment_target {
    const char *netns;      /* the path of a namespace to wire, for as long as the path leads to it; or NULL, and */
    const char *interface;  /* one to take into a namespace of its own */
    struct address address; /* the gateway's on that interface */
    unsigned prefix_bits;   /* out of 32 */
};

struct attachment_listener {
    /* Traffic now reaches the proxy. A failure ends the task. */
    bool (*ready)(void *context, const struct string_list *variables, const struct trust_input *trust,
                  struct error *error);
    void *context;
};

MUST_USE bool attachment_front_new(const struct attachment_target *target, const struct attachment_listener *listener,
                                   struct front **out, struct error *error);
