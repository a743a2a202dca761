#include "gateway/keeper/ledger/store_addresses.h"

#include <netdb.h>

#include "base/clock.h"

/* While the server is away every request asks for a connection, and not each should cost a process. */
enum { FRESH_US = 2 * 1000 * 1000 };

static void look_up(void *context, struct parcel *answer)
{
    const struct store_addresses *addresses = context;
    struct addrinfo *list = NULL;
    struct found_addresses found = {0};
    found.status = getaddrinfo(addresses->host.text, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    for (const struct addrinfo *item = list; item && found.count < STORE_ADDRESSES_MAX; item = item->ai_next) {
        union endpoint endpoint = {0};
        memcpy(&endpoint, item->ai_addr, item->ai_addrlen);
        found.items[found.count++] = endpoint_address(&endpoint);
    }
    if (list)
        freeaddrinfo(list);
    parcel_add_value(answer, &found, sizeof found);
}

static void tell(struct store_addresses *addresses)
{
    addresses->done(addresses, addresses->found.count ? NULL : gai_strerror(addresses->found.status));
}

static void on_looked_up(void *context, struct parcel *answer)
{
    struct store_addresses *addresses = context;
    addresses->lookup = NULL;
    addresses->stale_us = clock_steady_us() + FRESH_US;
    addresses->found = (struct found_addresses){.status = EAI_AGAIN};
    if (answer)
        parcel_value(answer, &addresses->found, sizeof addresses->found);
    if (addresses->current >= addresses->found.count)
        addresses->current = 0;
    tell(addresses);
}

void store_addresses_find(struct store_addresses *addresses)
{
    struct error error;
    if (addresses->host.is_address)
        addresses->found = (struct found_addresses){{addresses->host.address}, .count = 1};
    if (addresses->host.is_address || clock_steady_us() < addresses->stale_us)
        tell(addresses);
    else if (!addresses->lookup &&
             !worker_start(addresses->events, &(struct worker_job){look_up, on_looked_up, .context = addresses},
                           &addresses->lookup, &error))
        addresses->done(addresses, error.cause);
}

const struct address *store_addresses_current(const struct store_addresses *addresses)
{
    return &addresses->found.items[addresses->current];
}

bool store_addresses_move_on(struct store_addresses *addresses)
{
    addresses->current = addresses->current + 1 < addresses->found.count ? addresses->current + 1 : 0;
    return addresses->current != 0;
}

void store_addresses_stop(struct store_addresses *addresses)
{
    worker_cancel(&addresses->lookup);
}
