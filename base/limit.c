#include "base/limit.h"

#include <signal.h>

#include "base/emit.h"

enum { EXIT_TIMED_OUT = 124, EXIT_KILLED = 128 + SIGKILL };

const struct limit_traits limit_traits[LIMIT_COUNT] = {
    [LIMIT_MEMORY] = {"memory", "--memory", LIMIT_IN_BYTES, EXIT_KILLED},
    [LIMIT_CPUS] = {"cpus", "--cpus", LIMIT_IN_THOUSANDTHS, 0},
    [LIMIT_PIDS] = {"pids", "--pids", LIMIT_IN_ONES, 0},
    [LIMIT_DISK] = {"disk", "--disk", LIMIT_IN_BYTES, 0},
    [LIMIT_TIMEOUT] = {"timeout", "--timeout", LIMIT_IN_MILLISECONDS, EXIT_TIMED_OUT},
    [LIMIT_AUDIT] = {"audit", "--audit-max-size", LIMIT_IN_BYTES, EXIT_KILLED},
};

static const char *const enforcer_names[ENFORCER_COUNT] = {
    [ENFORCER_CGROUP_V2] = "cgroup-v2", [ENFORCER_CGROUP_V1] = "cgroup-v1", [ENFORCER_WATCH] = "watch",
    [ENFORCER_AFFINITY] = "affinity",   [ENFORCER_RLIMIT] = "rlimit",       [ENFORCER_TMPFS] = "tmpfs",
    [ENFORCER_TIMER] = "timer",         [ENFORCER_PROXY] = "proxy",
};

/* Of each unit's rows, the largest comes first. */
static const struct multiple {
    enum limit_unit unit;
    uint64_t size;
    const char *suffix;
} multiples[] = {
    {LIMIT_IN_BYTES, 1 << 30, "G"},        {LIMIT_IN_BYTES, 1 << 20, "M"},      {LIMIT_IN_BYTES, 1 << 10, "K"},
    {LIMIT_IN_MILLISECONDS, 3600000, "h"}, {LIMIT_IN_MILLISECONDS, 60000, "m"},
};

bool limit_hits_add(struct limit_hits *hits, enum limit_kind kind)
{
    bool is_news = !(hits->kinds >> kind & 1);
    if (!hits->kinds || (limit_traits[kind].exit_status && !limit_hits_exit_status(hits)))
        hits->worst = kind;
    hits->kinds |= 1U << kind;
    return is_news;
}

int limit_hits_exit_status(const struct limit_hits *hits)
{
    return hits->kinds ? limit_traits[hits->worst].exit_status : 0;
}

static uint64_t scale_of(enum limit_kind kind)
{
    enum limit_unit unit = limit_traits[kind].unit;
    return unit == LIMIT_IN_THOUSANDTHS || unit == LIMIT_IN_MILLISECONDS ? 1000 : 1;
}

static void append_fraction(struct buffer *out, uint64_t amount, uint64_t scale)
{
    if (amount % scale)
        buffer_append_byte(out, '.');
    for (amount %= scale; amount; amount = amount * 10 % scale)
        buffer_append_decimal(out, amount * 10 / scale);
}

void limit_append_amount(struct buffer *out, enum limit_kind kind, uint64_t amount)
{
    for (const struct multiple *multiple = multiples; multiple < multiples + COUNT(multiples); multiple++)
        if (multiple->unit == limit_traits[kind].unit && amount % multiple->size == 0) {
            buffer_append_decimal(out, amount / multiple->size);
            buffer_append_string(out, multiple->suffix);
            return;
        }
    buffer_append_decimal(out, amount / scale_of(kind));
    append_fraction(out, amount, scale_of(kind));
    if (limit_traits[kind].unit == LIMIT_IN_MILLISECONDS)
        buffer_append_byte(out, 's');
}

void limit_emit(struct buffer *out, enum limit_kind kind, const struct limit *limit)
{
    emit_number(out, "max", limit->max / scale_of(kind));
    append_fraction(out, limit->max, scale_of(kind));
    emit_string(out, "by", enforcer_names[limit->enforcer]);
}

void limit_set_pack(const struct limit_set *set, struct parcel *parcel)
{
    for (const struct limit *limit = set->of; limit < set->of + LIMIT_COUNT; limit++) {
        parcel_add_number(parcel, limit->max);
        parcel_add_number(parcel, limit->enforcer);
        parcel_add_number(parcel, limit->gauge >= 0);
        if (limit->gauge >= 0)
            parcel_add_fd(parcel, limit->gauge);
    }
    parcel_add_value(parcel, set->callers_cpus, sizeof set->callers_cpus);
    parcel_add_number(parcel, set->entrance_count);
    for (size_t i = 0; i < set->entrance_count; i++)
        parcel_add_fd(parcel, set->entrances[i]);
}

void limit_set_unpack(struct parcel *parcel, struct limit_set *out)
{
    for (struct limit *limit = out->of; limit < out->of + LIMIT_COUNT; limit++) {
        limit->max = parcel_number(parcel);
        limit->enforcer = (enum enforcer)parcel_number_up_to(parcel, ENFORCER_COUNT - 1);
        limit->gauge = parcel_number(parcel) ? parcel_take_fd(parcel) : -1;
    }
    parcel_value(parcel, out->callers_cpus, sizeof out->callers_cpus);
    out->entrance_count = parcel_number_up_to(parcel, COUNT(out->entrances));
    for (size_t i = 0; i < out->entrance_count; i++)
        out->entrances[i] = parcel_take_fd(parcel);
}
