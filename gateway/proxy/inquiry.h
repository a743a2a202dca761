/* A client's leg with no client behind it, so that a request of the gateway's own is recorded, charged, keyed and
 * scrubbed like any other. */
#pragma once

#include "gateway/net/leg.h"

/* `status` is 502 if no whole answer came. */
typedef void inquiry_done(void *owner, unsigned status, struct span body);

/* Will POST the JSON `body` to the target of `like`, with its key and none of its other headers. Listen to the leg
 * before the loop goes on. `done` is called once, from the loop, and after that the leg is gone. */
struct leg *inquiry_new(struct loop *loop, const struct http_head *like, struct span body, inquiry_done *done,
                        void *owner);

/* Fails the leg as a client that has left would, and `done` is not called. Accepts NULL, and leaves NULL. */
void inquiry_cancel(struct leg **leg);
