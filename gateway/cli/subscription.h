/* Reads a gateway's stream of events, without waiting. */
#pragma once

#include "base/buffer.h"
#include "gateway/http/http1_reader.h"

/* Start as SUBSCRIPTION_NONE. */
struct subscription {
    int fd; /* to poll */
    struct http1_reader reader;
    struct buffer wire, text;
    struct arena arena;
};
#define SUBSCRIPTION_NONE ((struct subscription){.fd = -1})

/* Once it returns, no later record is missed. */
MUST_USE bool subscription_open(const char *gateway, struct subscription *out, struct error *error);

/* Takes in what has arrived. Fails once the stream has ended. */
MUST_USE bool subscription_receive(struct subscription *subscription, struct error *error);

/* Gives the next event that has arrived, valid until the next `subscription_receive`. `task` is the id of the record's
 * task, and empty where the event tells of some that were dropped. */
MUST_USE bool subscription_next(struct subscription *subscription, struct span *task, struct span *record);

void subscription_close(struct subscription *subscription);
