#include "base/lease.h"

#include <sys/param.h>

enum { RENEWAL_MAX_US = 300 * 1000 * 1000, ARRIVAL_MAX_US = 60 * 1000 * 1000 };

void lease_limit(struct lease *lease, uint64_t start_us, uint64_t lifetime_us)
{
    lease->renew_us = MIN(lease->renew_us, start_us + lifetime_us - MIN(lifetime_us / 2, RENEWAL_MAX_US));
    lease->end_us = MIN(lease->end_us, start_us + lifetime_us - MIN(lifetime_us / 3, ARRIVAL_MAX_US));
}

struct lease lease_copy(const struct lease *lease)
{
    struct lease copy = *lease;
    for (size_t i = 0; i < PART_COUNT; i++)
        copy.parts[i] = secret_copy(lease->parts[i]);
    return copy;
}

bool lease_has_same_secrets(const struct lease *a, const struct lease *b)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        if (!span_equal(secret_expose(a->parts[i]), secret_expose(b->parts[i])))
            return false;
    return true;
}

void lease_pack(struct parcel *parcel, const struct lease *lease)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        parcel_add_secret(parcel, lease->parts[i]);
    parcel_add_number(parcel, lease->renew_us);
    parcel_add_number(parcel, lease->end_us);
}

struct lease lease_unpack(struct parcel *parcel)
{
    struct lease lease;
    for (size_t i = 0; i < PART_COUNT; i++)
        lease.parts[i] = parcel_secret(parcel);
    lease.renew_us = parcel_number(parcel);
    lease.end_us = parcel_number(parcel);
    return lease;
}

void lease_free(struct lease *lease)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        secret_free(&lease->parts[i]);
    *lease = (struct lease){0};
}
