/* A process that the keeper hears parcels from, until it has said its last or is lost. */
#pragma once

#include <event2/event.h>

#include "base/parcel.h"
#include "gateway/keeper/process/child.h"

/* Its owner sets the first five members, and zeros the rest. */
struct peer {
    const char *role;     /* "proxy", say */
    struct child process; /* its pid is 0 if it is not our child */
    size_t max_parcel_bytes;
    bool (*hear)(struct peer *peer, struct parcel *parcel); /* false for the last parcel */
    bool refuses_fds;                                       /* as in `struct parcel` */

    bool is_done;
    struct error failure; /* has a cause if the end was not a good one */

    void (*on_done)(void *context);
    void *context;
    struct event *readable;
    struct parcel incoming;
};

/* `on_done` runs once, from the loop. A peer without a channel is done only through `peer_finish`. A second
 * call hands the peer over to another watcher. */
void peer_watch(struct peer *peer, struct event_base *events, void (*on_done)(void *context), void *context);

/* Hears no more of it. Harmless to repeat. */
void peer_finish(struct peer *peer);

/* Kills it, and finishes with a failure that says `how` it was lost; with NULL, how it died. */
void peer_lose(struct peer *peer, const char *how);

void peer_close(struct peer *peer);
