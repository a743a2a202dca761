#include "gateway/proxy/limits.h"

#include "base/memory.h"

/* A bucket is one number: the time at which it will be full again. Each request puts that off by its share. */
struct limits {
    const struct policy *policy;
    uint64_t full_at_ns[POLICY_MAX_CREDENTIALS];
};

enum { NS_PER_SECOND = 1000 * 1000 * 1000 };

struct limits *limits_new(const struct policy *policy)
{
    struct limits *limits = memory_new(sizeof *limits);
    limits->policy = policy;
    return limits;
}

void limits_free(struct limits **limits)
{
    memory_free(limits);
}

static uint64_t share_ns(const struct rate *rate)
{
    return rate->count ? rate->period_us * 1000 / rate->count : 0;
}

bool limits_charge(struct limits *limits, uint64_t credentials, uint64_t now_us, struct limit_hit *hit)
{
    uint64_t now_ns = now_us * 1000;
    for (uint64_t rest = credentials; rest; rest &= rest - 1) {
        size_t index = __builtin_ctzll(rest);
        const struct rate *rate = &limits->policy->credentials[index].rate;
        uint64_t *full_at_ns = &limits->full_at_ns[index];
        *full_at_ns = *full_at_ns > now_ns ? *full_at_ns : now_ns;
        uint64_t used_ns = *full_at_ns - now_ns + share_ns(rate), size_ns = rate->count * share_ns(rate);
        if (used_ns > size_ns) {
            *hit = (struct limit_hit){index, (used_ns - size_ns + NS_PER_SECOND - 1) / NS_PER_SECOND};
            limits_refund(limits, credentials & ~rest);
            return false;
        }
        *full_at_ns += share_ns(rate);
    }
    return true;
}

void limits_refund(struct limits *limits, uint64_t credentials)
{
    for (; credentials; credentials &= credentials - 1) {
        size_t index = __builtin_ctzll(credentials);
        limits->full_at_ns[index] -= share_ns(&limits->policy->credentials[index].rate);
    }
}
