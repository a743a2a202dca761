/* One request to the control API, from its arrival to its answer. */
#pragma once

#include "gateway/net/leg.h"

/* The texts last until it is answered. */
struct call {
    struct span method, path;
    struct buffer body;

    struct leg *leg; /* NULL once the client has gone */
    void (*arrived)(void *context, struct call *call);
    void *context;
    bool is_whole;
    struct arena arena;
};

/* Takes `leg`. `arrived` gets the whole request, and must see to one answer, at once or later. */
void call_start(struct leg *leg, void (*arrived)(void *context, struct call *call), void *context);

/* Both free the call. */
void call_answer(struct call *call, unsigned status, struct span json);
void call_fail(struct call *call, unsigned status, const struct error *error);
