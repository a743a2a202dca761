/* Knows a server's addresses, and which to try. A name is looked up as other programs of this machine would, search
 * domains included, and in a worker, since that can take long. */
#pragma once

#include "base/host.h"
#include "gateway/keeper/process/worker.h"

enum { STORE_ADDRESSES_MAX = 8 };

/* Set the first three members, and zero the rest. */
struct store_addresses {
    struct event_base *events;
    struct host host;
    /* `failure` is NULL if there is an address. It may run inside `store_addresses_find`. */
    void (*done)(struct store_addresses *addresses, const char *failure);

    struct worker *lookup;
    uint64_t stale_us;
    struct found_addresses {
        struct address items[STORE_ADDRESSES_MAX];
        size_t count;
        int status; /* getaddrinfo's */
    } found;
    size_t current;
};

/* Harmless to repeat. */
void store_addresses_find(struct store_addresses *addresses);

const struct address *store_addresses_current(const struct store_addresses *addresses);

/* Turns to the next address. False if that is the first again. */
bool store_addresses_move_on(struct store_addresses *addresses);

void store_addresses_stop(struct store_addresses *addresses);
