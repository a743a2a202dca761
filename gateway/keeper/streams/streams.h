/* Gives the workload standard streams of its own, and links them to ours.
 *
 * It never gets ours: through /proc/self/fd it could reopen a file for writing, or a pipe at its other end. */
#pragma once

#include "gateway/keeper/streams/pump.h"
#include "gateway/keeper/streams/terminal.h"

enum { STREAM_COUNT = 3 };

struct streams {
    int inside[STREAM_COUNT];
    struct pump *pumps[STREAM_COUNT];
    struct terminal terminal;
    struct tail *errors; /* for the caller to free once they are finished */
    int failure;         /* errno, if output was lost */
};

/* Output and errors share a pipe if ours are one file, which keeps them in order. `out` needs finishing in any case. */
MUST_USE bool streams_open(struct streams *out, struct error *error);

/* Closes our copies of the workload's ends. */
void streams_let_go(struct streams *streams);

/* Once the workload has gone, waits for its last output to be taken; false after half a second, so that
 * the caller can look for signals before it calls again. */
MUST_USE bool streams_finish(struct streams *streams);
