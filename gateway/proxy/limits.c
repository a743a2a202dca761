#include "gateway/proxy/limits.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/memory.h"

struct meter {
    struct limit_owner owner;
    size_t index;
    struct meter *namesake;
    uint64_t generation; /* of the last policy that had its rule */
    struct counter counter;
};

/* Meters outlast policies, as the charges of requests that are under way do. */
struct limits {
    struct meter **meters; /* the credentials', then the rules' */
    size_t count;
    struct map by_rule; /* the first of those with that text */
    struct arena arena;
    uint64_t generation;
    struct shares *shares;
    uint64_t limited, sharing_tokens; /* sets of credentials */
};

static struct meter *new_meter(struct limits *limits)
{
    struct meter *meter = arena_alloc(&limits->arena, 1, sizeof *meter);
    meter->index = limits->count;
    return *ARENA_PUSH(&limits->arena, limits->meters, limits->count) = meter;
}

static void set_meter(struct meter *meter, const struct rate *rate, const struct budget *budget)
{
    counter_set_rate(&meter->counter, rate, clock_steady_us() * 1000);
    meter->counter.budget = *budget;
}

/* Rules of one text have a meter each, in their order. */
static struct meter *claim_meter(struct limits *limits, struct span rule)
{
    struct meter *meter = map_get(&limits->by_rule, rule), *last = NULL;
    for (; meter && meter->generation == limits->generation; meter = meter->namesake)
        last = meter;
    if (!meter) {
        meter = new_meter(limits);
        meter->owner.rule = arena_copy(&limits->arena, rule).ptr;
        if (last)
            last->namesake = meter;
        else
            map_put(&limits->by_rule, span_view_string(meter->owner.rule), meter);
    }
    meter->generation = limits->generation;
    return meter;
}

static void adopt_rules(struct limits *limits, const struct rule_list *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        struct terms *terms = rules->items[i].terms;
        if (!terms || !counter_is_needed(&terms->rate, &terms->budget))
            continue;
        struct meter *meter = claim_meter(limits, span_view_string(rules->items[i].text));
        set_meter(meter, &terms->rate, &terms->budget);
        terms->index = meter->index;
    }
}

void limits_adopt(struct limits *limits, struct policy *policy)
{
    limits->generation++;
    limits->limited = limits->sharing_tokens = 0;
    shares_adopt(limits->shares, policy);
    adopt_rules(limits, &policy->allow);
    for (size_t i = 0; i < policy->credential_count; i++) {
        const struct policy_credential *credential = &policy->credentials[i];
        const struct shared_limits *shared = &credential->shared;
        if (counter_is_needed(&credential->rate, &credential->budget) ||
            counter_is_needed(&shared->rate, &shared->budget))
            limits->limited |= UINT64_C(1) << i;
        if (shared->budget.most[BUDGET_TOKENS])
            limits->sharing_tokens |= UINT64_C(1) << i;
        set_meter(limits->meters[i], &credential->rate, &credential->budget);
        adopt_rules(limits, &credential->scope);
    }
}

struct limits *limits_new(struct policy *policy, struct shares *shares)
{
    struct limits *limits = memory_new(sizeof *limits);
    limits->shares = shares;
    for (size_t i = 0; i < policy->credential_count; i++)
        new_meter(limits)->owner.credential = arena_printf(&limits->arena, "%s", policy->credentials[i].name).ptr;
    limits_adopt(limits, policy);
    return limits;
}

static void add_meter(struct charge *charge, struct meter *meter)
{
    charge->meters = memory_resize(charge->meters, charge->count + 1, sizeof *charge->meters);
    charge->meters[charge->count++] = meter;
    charge->counts_tokens |= meter->counter.budget.most[BUDGET_TOKENS] > 0;
}

struct charge limits_find(struct limits *limits, uint64_t credentials, const struct rule_matches *matches)
{
    credentials &= limits->limited;
    struct charge charge = {.share = credentials ? share_new(limits->shares, credentials) : NULL,
                            .counts_tokens = credentials & limits->sharing_tokens};
    for (; credentials; credentials &= credentials - 1)
        add_meter(&charge, limits->meters[__builtin_ctzll(credentials)]);
    for (size_t i = 0; i < matches->count; i++) {
        const struct terms *terms = matches->items[i].rule->terms;
        if (counter_is_needed(&terms->rate, &terms->budget))
            add_meter(&charge, limits->meters[terms->index]);
    }
    return charge;
}

static bool blame(const struct meter *meter, enum budget_kind kind, uint64_t wait_ns, struct limit_hit *hit)
{
    return limit_hit_set(hit, &meter->owner, &meter->counter, (struct shortfall){kind, wait_ns});
}

bool charge_admit(struct charge *charge, uint64_t known_bytes, uint64_t promised_bytes, uint64_t now_us,
                  struct limit_hit *hit)
{
    uint64_t upload_bytes = known_bytes + promised_bytes;
    for (enum budget_kind kind = 0; kind < BUDGET_KINDS; kind++)
        for (size_t i = 0; i < charge->count; i++)
            if (!counter_fits_request(&charge->meters[i]->counter, kind, upload_bytes))
                return blame(charge->meters[i], kind, 0, hit);
    for (size_t i = 0; i < charge->count; i++) {
        uint64_t wait_ns = counter_wait_ns(&charge->meters[i]->counter, now_us * 1000);
        if (wait_ns)
            return blame(charge->meters[i], BUDGET_KINDS, wait_ns, hit);
    }
    for (size_t i = 0; i < charge->count; i++) {
        struct counter *counter = &charge->meters[i]->counter;
        counter_draw(counter, now_us * 1000);
        counter->spent[BUDGET_REQUESTS]++;
        counter->spent[BUDGET_CONCURRENT]++;
        counter->spent[BUDGET_UPLOAD] += upload_bytes;
    }
    charge->upload_bytes = upload_bytes;
    charge->promised_bytes = promised_bytes;
    charge->is_admitted = true;
    return true;
}

bool charge_has_room(const struct charge *charge, enum budget_kind kind, uint64_t amount)
{
    for (size_t i = 0; i < charge->count; i++)
        if (amount > counter_left(&charge->meters[i]->counter, kind))
            return false;
    return !charge->share || share_has_room(charge->share, kind, amount);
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
        struct meter *meter = charge->meters[i];
        has_room = has_room && (amount <= counter_left(&meter->counter, kind) || blame(meter, kind, 0, hit));
        meter->counter.spent[kind] += amount;
    }
    /* Bytes that the task's own limits stop cost other tasks nothing. */
    if (charge->share && amount && (has_room || kind == BUDGET_TOKENS))
        has_room = share_spend(charge->share, kind, amount, hit) && has_room;
    return has_room;
}

void charge_refund(struct charge *charge)
{
    for (size_t i = 0; i < charge->count; i++) {
        struct counter *counter = &charge->meters[i]->counter;
        counter_undraw(counter);
        counter->spent[BUDGET_REQUESTS]--;
        counter->spent[BUDGET_UPLOAD] -= charge->upload_bytes;
    }
    charge->upload_bytes = charge->promised_bytes = 0;
    share_refund(&charge->share);
}

void charge_close(struct charge *charge)
{
    if (!charge->count)
        return;
    if (share_is_awaited(charge->share))
        charge_refund(charge);
    for (size_t i = 0; charge->is_admitted && i < charge->count; i++) {
        charge->meters[i]->counter.spent[BUDGET_CONCURRENT]--;
        charge->meters[i]->counter.spent[BUDGET_UPLOAD] -= charge->promised_bytes;
    }
    share_close(&charge->share, charge->promised_bytes);
    memory_free(&charge->meters);
    *charge = (struct charge){0};
}
