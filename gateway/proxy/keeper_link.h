/* Listens to the keeper, and hands each of its messages to the part that it is for. */
#pragma once

#include "base/parcel.h"

struct proxy;

/* Ends the process when the channel closes. */
void keeper_link_listen(struct proxy *proxy, int keeper);

/* Sends a message. It reports no failure: a keeper that has gone is noticed by the listener. */
void keeper_link_tell(int keeper, const struct parcel *parcel);
