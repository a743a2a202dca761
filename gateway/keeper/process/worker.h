/* Does a slow job in a copy of this process. The keeper's loop goes on meanwhile, the job can be written as plain steps
 * that wait, and whatever it loads or leaves behind ends with it. */
#pragma once

#include <event2/event.h>

#include "base/parcel.h"
#include "gateway/keeper/process/child.h"

struct worker_job {
    /* Runs in the copy, which has no terminal, and no descriptor of ours but standard error. */
    void (*work)(void *context, struct parcel *answer);
    /* Runs here, from the loop, and the worker is gone after it. `answer` is NULL if it died or took too long. */
    void (*done)(void *context, struct parcel *answer);
    void *context;
    bool outlives_keeper; /* for a job that has something to save; others end at once if this process is killed */
};

/* Makes such a copy for a job that has no time limit. It returns in both, with a `pid` of 0 in the copy. The
 * copy exits with EXIT_LYCHGATE_FAILED only if it runs out of memory. */
MUST_USE bool worker_fork(struct child *out, struct error *error);

struct worker;

MUST_USE bool worker_start(struct event_base *events, const struct worker_job *job, struct worker **out,
                           struct error *error);

/* Only before `done`, which then does not run. The first kills the worker with all that it started, and the second
 * waits for its end. Both accept NULL, and leave NULL. */
void worker_cancel(struct worker **worker);
void worker_finish(struct worker **worker);
