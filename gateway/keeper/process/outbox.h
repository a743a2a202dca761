/* Sends parcels on a channel without ever waiting, so that a peer which does not read holds up nobody else. */
#pragma once

#include <event2/event.h>

#include "base/parcel.h"

/* All zeros is one that has not been opened. It must not move. */
struct outbox {
    struct event *writable;
    struct buffer unsent;
};

/* `channel` stays the caller's, and is written through the outbox alone. */
void outbox_open(struct outbox *outbox, struct event_base *events, int channel);

/* A failure shuts the channel down, so its reader hears of it as of any other end. It is one if many megabytes are
 * waiting, or if the parcel has descriptors and cannot set out at once. */
void outbox_send(struct outbox *outbox, const struct parcel *parcel);

/* Drops what is unsent. Call it before the channel is closed. */
void outbox_close(struct outbox *outbox);
