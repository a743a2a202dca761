/* Starts the workload's first process, and ends them all. For pid 1. */
#pragma once

#include "sandbox-shim/sandbox.h"

struct workload {
    pid_t pid;
    int gate;          /* a socket to the process, until it is released */
    int exec_listener; /* see sandbox-shim/exec/exec_log.h */
    bool has_ended;
    int wait_status;
    /* If set, hears of every other child that ends. */
    void (*on_other_end)(void *context, pid_t pid, int wait_status);
    void *context;
};

/* Starts the process, which confines itself and then waits. It takes the spec's streams: pid 1 keeps no pipe. */
MUST_USE bool workload_prepare(const struct sandbox *sandbox, const struct limit_set *limits, struct workload *out,
                               struct error *error);

/* Starts a later one in the same way, in a session of its own. Release it once its `gate` is readable. */
MUST_USE bool workload_prepare_guest(const struct sandbox *sandbox, const struct limit_set *limits,
                                     struct workload *out, struct error *error);

/* Lets it run the command. */
MUST_USE bool workload_release(struct workload *workload, struct error *error);

/* Signals the first process's group; or, for the signal of a key, the terminal's foreground group. */
void workload_signal(const struct workload *workload, int number);

/* Whether the first process has ended, and is yet to be collected. */
MUST_USE bool workload_is_zombie(const struct workload *workload);

/* Collects the processes that have ended, orphans included, without waiting. Says whether the first has newly
 * been stopped. */
MUST_USE bool workload_reap(struct workload *workload);

/* Kills every process but pid 1, and waits until they are gone. */
struct sandbox_ending workload_finish(struct workload *workload);
