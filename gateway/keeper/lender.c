#include "gateway/keeper/lender.h"

#include <sys/socket.h>

#include "base/proxy_link.h"

static void on_lease(struct supply_waiter *waiter, const struct lease *lease, const struct error *failure)
{
    struct loan *loan = CONTAINER_OF(waiter, struct loan, waiter);
    int channel = loan->lender->channel;
    CLEANUP(parcel_free) struct parcel parcel = {.type = lease ? PROXY_LEASE : PROXY_LEASE_REFUSED};
    parcel_add_number(&parcel, loan - loan->lender->loans);
    if (lease)
        lease_pack(&parcel, lease);
    else
        parcel_add_error(&parcel, failure);
    /* A proxy that asks and does not listen loses its channel, and so its task, rather than hold up the keeper. */
    setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    if (!parcel_send(channel, &parcel, &(struct error){0}))
        shutdown(channel, SHUT_RDWR);
}

void lender_hear(struct lender *lender, struct supply *const *supplies, struct parcel *parcel)
{
    size_t index = parcel_number_up_to(parcel, POLICY_MAX_CREDENTIALS - 1);
    if (!parcel_read_whole(parcel) || !supplies[index])
        return;
    struct loan *loan = &lender->loans[index];
    loan->lender = lender;
    loan->waiter.done = on_lease;
    supply_ask(supplies[index], &loan->waiter);
}

void lender_stop(struct lender *lender)
{
    for (size_t i = 0; i < COUNT(lender->loans); i++)
        supply_cancel(&lender->loans[i].waiter);
}
