/* Sends tasks' records, as server-sent events, to the clients that see those tasks. A reader that falls behind misses
 * some and is told how many, so it costs bounded memory; the log has them all. */
#pragma once

#include "gateway/keeper/control/entry.h"

/* Set the first two members, and zero the rest. */
struct events {
    struct loop *loop;
    const struct roster *roster;

    uint64_t dropped_count;
    LIST_HEAD(, reader) readers;
    struct event *tick;
    unsigned tick_count;
};

/* Takes the call, whose query may pick one `task`. */
void events_subscribe(struct events *events, struct call *call);

void events_publish(struct events *events, const struct entry *entry, struct span line);

/* Ends the stream of each call for which `keeps` is false. It may change the call's client. With NULL, ends all. */
void events_review(struct events *events, bool (*keeps)(void *context, struct call *call), void *context);
