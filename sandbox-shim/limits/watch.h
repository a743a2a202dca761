/* Pid 1's watch over the limits: it reports those that are hit, and ends the workload at those that call for it. */
#pragma once

#include "base/limit.h"

struct watch {
    const struct limit_set *set;
    int stage, proxy;
    struct limit_hits hits;
    bool has_seen_the_end;
    uint64_t started_us;
    uint64_t next_us; /* when to look again */
    uint64_t kill_us; /* when the grace after SIGTERM ends; 0 unless that is running */
};

/* The workload's time runs from now. */
struct watch watch_start(const struct limit_set *set, int stage, int proxy);

/* Call `watch_look` when this descriptor is readable, or this time has passed. */
int watch_fd(const struct watch *watch);
int watch_timeout_ms(const struct watch *watch);
MUST_USE bool watch_look(struct watch *watch, struct error *error);

/* For a limit that another process has seen hit. */
MUST_USE bool watch_hit(struct watch *watch, enum limit_kind kind, struct error *error);

/* Call it before an exec goes ahead, since that may be the `rm` that clears a full disk. */
MUST_USE bool watch_before_exec(struct watch *watch, struct error *error);

/* Takes the last sight of what the workload ran into, once its first process has ended. Later calls do nothing. */
MUST_USE bool watch_last_look(struct watch *watch, struct error *error);

/* Whether some process is still using its time after SIGTERM. */
bool watch_is_in_grace(const struct watch *watch);
