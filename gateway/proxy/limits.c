#include "gateway/proxy/limits.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/memory.h"

struct meter {
    const char *credential, *rule;
    size_t index;
    struct meter *namesake;
    uint64_t generation; /* of the last policy that had its rule */
    struct rate rate;
    struct budget budget;
    uint64_t spent[BUDGET_KINDS];
    /* A bucket is one number: the time at which it will be full again. Each request puts that off by its share. */
    uint64_t full_at_ns;
};

/* Meters outlast policies, as the charges of requests that are under way do. */
struct limits {
    struct meter **meters; /* the credentials', then the rules' */
    size_t count;
    struct map by_rule; /* the first of those with that text */
    struct arena arena;
    uint64_t generation;
};

enum { NS_PER_SECOND = 1000 * 1000 * 1000 };

static uint64_t share_ns(const struct rate *rate)
{
    return rate->count ? rate->period_us * 1000 / rate->count : 0;
}

static bool is_limiting(const struct rate *rate, const struct budget *budget)
{
    return rate->count || memcmp(budget, &(struct budget){0}, sizeof *budget) != 0;
}

static struct meter *new_meter(struct limits *limits)
{
    struct meter *meter = arena_alloc(&limits->arena, 1, sizeof *meter);
    meter->index = limits->count;
    return *ARENA_PUSH(&limits->arena, limits->meters, limits->count) = meter;
}

static void set_meter(struct meter *meter, const struct rate *rate, const struct budget *budget)
{
    /* What is gone from the bucket stays gone, and comes back at the new pace. */
    uint64_t now_ns = clock_steady_us() * 1000, old_share_ns = share_ns(&meter->rate);
    if (old_share_ns && old_share_ns != share_ns(rate) && meter->full_at_ns > now_ns) {
        uint64_t used = (meter->full_at_ns - now_ns + old_share_ns - 1) / old_share_ns;
        meter->full_at_ns = now_ns + (used < rate->count ? used : rate->count) * share_ns(rate);
    }
    meter->rate = *rate;
    meter->budget = *budget;
}

/* Rules of one text have a meter each, in their order. */
static struct meter *claim_meter(struct limits *limits, struct span rule)
{
    struct meter *meter = map_get(&limits->by_rule, rule), *last = NULL;
    for (; meter && meter->generation == limits->generation; meter = meter->namesake)
        last = meter;
    if (!meter) {
        meter = new_meter(limits);
        meter->rule = arena_copy(&limits->arena, rule).ptr;
        if (last)
            last->namesake = meter;
        else
            map_put(&limits->by_rule, span_view_string(meter->rule), meter);
    }
    meter->generation = limits->generation;
    return meter;
}

static void adopt_rules(struct limits *limits, const struct rule_list *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        struct terms *terms = rules->items[i].terms;
        if (!terms || !is_limiting(&terms->rate, &terms->budget))
            continue;
        struct meter *meter = claim_meter(limits, span_view_string(rules->items[i].text));
        set_meter(meter, &terms->rate, &terms->budget);
        terms->index = meter->index;
    }
}

void limits_adopt(struct limits *limits, struct policy *policy)
{
    limits->generation++;
    adopt_rules(limits, &policy->allow);
    for (size_t i = 0; i < policy->credential_count; i++) {
        set_meter(limits->meters[i], &policy->credentials[i].rate, &policy->credentials[i].budget);
        adopt_rules(limits, &policy->credentials[i].scope);
    }
}

struct limits *limits_new(struct policy *policy)
{
    struct limits *limits = memory_new(sizeof *limits);
    for (size_t i = 0; i < policy->credential_count; i++)
        new_meter(limits)->credential = arena_printf(&limits->arena, "%s", policy->credentials[i].name).ptr;
    limits_adopt(limits, policy);
    return limits;
}

static void add_meter(struct charge *charge, struct meter *meter)
{
    if (!is_limiting(&meter->rate, &meter->budget))
        return;
    charge->meters = memory_resize(charge->meters, charge->count + 1, sizeof *charge->meters);
    charge->meters[charge->count++] = meter;
    charge->counts_tokens |= meter->budget.most[BUDGET_TOKENS] > 0;
}

struct charge limits_find(struct limits *limits, uint64_t credentials, const struct rule_matches *matches)
{
    struct charge charge = {0};
    for (; credentials; credentials &= credentials - 1)
        add_meter(&charge, limits->meters[__builtin_ctzll(credentials)]);
    for (size_t i = 0; i < matches->count; i++) {
        const struct terms *terms = matches->items[i].rule->terms;
        if (is_limiting(&terms->rate, &terms->budget))
            add_meter(&charge, limits->meters[terms->index]);
    }
    return charge;
}

/* Completes a hit whose error says what the limit is. */
static bool blame(const struct meter *meter, enum reason reason, uint64_t retry_after_seconds, struct limit_hit *hit)
{
    struct error limit = hit->error;
    *hit = (struct limit_hit){reason, meter->credential, meter->rule, .retry_after_seconds = retry_after_seconds};
    return error_set(&hit->error,
                     reason == REASON_RATE ? "wait as Retry-After says, or raise that limit"
                                           : "start the task with a larger budget",
                     "the %s '%s' %s", meter->rule ? "rule" : "credential",
                     meter->rule ? meter->rule : meter->credential, limit.cause);
}

static bool check_budget(const struct meter *meter, enum budget_kind kind, uint64_t amount, struct limit_hit *hit)
{
    uint64_t most = meter->budget.most[kind], left = most > meter->spent[kind] ? most - meter->spent[kind] : 0;
    if (!most || amount <= left)
        return true;
    /* A full house is no spent budget: the client should come back. */
    if (kind == BUDGET_CONCURRENT) {
        error_set(&hit->error, NULL, "is limited to %ju at once", (uintmax_t)most);
        return blame(meter, REASON_RATE, 1, hit);
    }
    error_set(&hit->error, NULL, "has %ju left of its %s budget of %ju", (uintmax_t)left, budget_kind_name(kind),
              (uintmax_t)most);
    return blame(meter, REASON_BUDGET, 0, hit);
}

static bool check_rate(struct meter *meter, uint64_t now_ns, struct limit_hit *hit)
{
    const struct rate *rate = &meter->rate;
    meter->full_at_ns = meter->full_at_ns > now_ns ? meter->full_at_ns : now_ns;
    uint64_t used_ns = meter->full_at_ns - now_ns + share_ns(rate), size_ns = rate->count * share_ns(rate);
    if (used_ns <= size_ns)
        return true;
    error_set(&hit->error, NULL, "is limited to %ju/%s", (uintmax_t)rate->count, units_period_name(rate));
    return blame(meter, REASON_RATE, (used_ns - size_ns + NS_PER_SECOND - 1) / NS_PER_SECOND, hit);
}

bool charge_admit(struct charge *charge, uint64_t known_bytes, uint64_t promised_bytes, uint64_t now_us,
                  struct limit_hit *hit)
{
    /* Of what is paid for later, something must be left. */
    uint64_t upload_bytes = known_bytes + promised_bytes;
    for (enum budget_kind kind = 0; kind < BUDGET_KINDS; kind++)
        for (size_t i = 0; i < charge->count; i++)
            if (!check_budget(charge->meters[i], kind, kind == BUDGET_UPLOAD && upload_bytes ? upload_bytes : 1, hit))
                return false;
    for (size_t i = 0; i < charge->count; i++)
        if (!check_rate(charge->meters[i], now_us * 1000, hit))
            return false;
    for (size_t i = 0; i < charge->count; i++) {
        struct meter *meter = charge->meters[i];
        meter->full_at_ns += share_ns(&meter->rate);
        meter->spent[BUDGET_REQUESTS]++;
        meter->spent[BUDGET_CONCURRENT]++;
        meter->spent[BUDGET_UPLOAD] += upload_bytes;
    }
    charge->upload_bytes = upload_bytes;
    charge->promised_bytes = promised_bytes;
    charge->is_admitted = true;
    return true;
}

bool charge_has_room(const struct charge *charge, enum budget_kind kind, uint64_t amount)
{
    for (size_t i = 0; i < charge->count; i++)
        if (!check_budget(charge->meters[i], kind, amount, &(struct limit_hit){0}))
            return false;
    return true;
}

bool charge_spend(struct charge *charge, enum budget_kind kind, uint64_t amount, struct limit_hit *hit)
{
    if (kind == BUDGET_UPLOAD) {
        uint64_t paid = amount < charge->promised_bytes ? amount : charge->promised_bytes;
        charge->promised_bytes -= paid;
        amount -= paid;
        charge->upload_bytes += amount;
    }
    bool has_room = true;
    for (size_t i = 0; amount && i < charge->count; i++) {
        has_room = has_room && check_budget(charge->meters[i], kind, amount, hit);
        charge->meters[i]->spent[kind] += amount;
    }
    return has_room;
}

void charge_refund(struct charge *charge)
{
    for (size_t i = 0; i < charge->count; i++) {
        struct meter *meter = charge->meters[i];
        meter->full_at_ns -= meter->full_at_ns > share_ns(&meter->rate) ? share_ns(&meter->rate) : 0;
        meter->spent[BUDGET_REQUESTS]--;
        meter->spent[BUDGET_UPLOAD] -= charge->upload_bytes;
    }
    charge->upload_bytes = charge->promised_bytes = 0;
}

void charge_close(struct charge *charge)
{
    for (size_t i = 0; charge->is_admitted && i < charge->count; i++) {
        charge->meters[i]->spent[BUDGET_CONCURRENT]--;
        charge->meters[i]->spent[BUDGET_UPLOAD] -= charge->promised_bytes;
    }
    memory_free(&charge->meters);
    *charge = (struct charge){0};
}
