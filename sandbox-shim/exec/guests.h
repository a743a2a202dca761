/* Runs the commands of `lychgate exec` beside the workload, confined, limited and recorded as it is. For pid 1, which
 * never waits for one: the workload could hold it up. */
#pragma once

#include "sandbox-shim/exec/exec_log.h"
#include "sandbox-shim/workload.h"

enum { GUESTS_MAX = 32 };

/* Its place is free when it has no descriptor and no process left. */
struct guest {
    int client;
    struct parcel *incoming;
    struct workload process;
};

struct guests {
    const struct sandbox *sandbox;
    const struct limit_set *limits;
    struct exec_log *exec_log;
    struct guest items[GUESTS_MAX];
    int poller; /* -1 until the first guest */
};

/* All is borrowed. `workload` is made to report the guests' ends. */
void guests_start(struct guests *guests, const struct sandbox *sandbox, const struct limit_set *limits,
                  struct workload *workload, struct exec_log *exec_log);

/* Takes the connection that a SANDBOX_GUEST brought. */
void guests_admit(struct guests *guests, int client);

/* The descriptor to watch, or -1. */
int guests_fd(const struct guests *guests);

/* Fails only if the sandbox cannot go on. A guest's own failure goes to its client. */
MUST_USE bool guests_serve(struct guests *guests, struct error *error);
