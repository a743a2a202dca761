#include "gateway/keeper/secrets/lender.h"

#include "base/proxy_link.h"

static void on_lease(struct supply_waiter *waiter, const struct lease *lease, const struct error *failure)
{
    struct loan *loan = CONTAINER_OF(waiter, struct loan, waiter);
    CLEANUP(parcel_free) struct parcel parcel = {.type = lease ? PROXY_LEASE : PROXY_LEASE_REFUSED};
    parcel_add_number(&parcel, loan - loan->lender->loans);
    if (lease)
        lease_pack(&parcel, lease);
    else
        parcel_add_error(&parcel, failure);
    outbox_send(loan->lender->proxy, &parcel);
}

void lender_open(struct lender *lender, struct outbox *proxy, const struct secret_set *secrets)
{
    lender->proxy = proxy;
    lender->first = secrets;
    for (size_t i = 0; i < COUNT(lender->loans); i++)
        lender->loans[i] = (struct loan){secrets->supplies[i], {.done = on_lease}, lender};
}

void lender_hear(struct lender *lender, struct parcel *parcel)
{
    struct loan *loan = &lender->loans[parcel_number_up_to(parcel, POLICY_MAX_CREDENTIALS - 1)];
    if (parcel_read_whole(parcel) && loan->supply)
        supply_ask(loan->supply, &loan->waiter);
}

void lender_restock(struct lender *lender, const struct secret_set *secrets)
{
    for (size_t i = 0; i < COUNT(lender->loans); i++) {
        struct loan *loan = &lender->loans[i];
        if (!loan->supply)
            continue;
        struct supply *next = secrets->supplies[i] ? secrets->supplies[i] : lender->first->supplies[i];
        bool is_due =
            loan->waiter.is_waiting || !lease_has_same_secrets(supply_lease(loan->supply), supply_lease(next));
        supply_cancel(&loan->waiter);
        loan->supply = next;
        if (is_due)
            supply_ask(next, &loan->waiter);
    }
}

void lender_stop(struct lender *lender)
{
    for (size_t i = 0; i < COUNT(lender->loans); i++)
        supply_cancel(&lender->loans[i].waiter);
}
