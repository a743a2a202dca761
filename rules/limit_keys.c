/* Parses the values of limits, and declares the keys under `audit:`. */
#include "rules/keys.h"

struct range {
    bool (*parse)(struct span text, uint64_t *out, struct error *error);
    uint64_t least, most;
};

/* A bare number is seconds, as for timeout(1). */
static bool parse_timeout_ms(struct span text, uint64_t *out, struct error *error)
{
    if (units_parse_thousandths(text, out, error) ||
        (span_ends_with(text, SPAN("ms")) && span_parse_number(span_first(text, text.len - 2), UINT32_MAX, out)))
        return true;
    bool is_valid = units_parse_duration(text, out, error);
    *out /= 1000;
    return is_valid;
}

/* Below these no program starts, and above them the kernel takes no setting. */
static const struct range ranges[LIMIT_COUNT] = {
    [LIMIT_MEMORY] = {units_parse_size, 4 << 20, 1ULL << 50},
    [LIMIT_CPUS] = {units_parse_thousandths, 10, 8192000},
    [LIMIT_PIDS] = {units_parse_count, 1, 4 << 20},
    [LIMIT_DISK] = {units_parse_size, 64 << 10, 1ULL << 50},
    [LIMIT_TIMEOUT] = {parse_timeout_ms, 1, 87600 * 3600000ULL},
    [LIMIT_AUDIT] = {units_parse_size, 4 << 10, 1ULL << 50},
};

bool key_parse_limit(struct loader *loader, const struct node *value, void *field)
{
    uint64_t *amount = field;
    enum limit_kind kind = amount - loader->policy->sandbox.limits;
    const struct range *range = &ranges[kind];
    struct span text;
    if (!loader_text(loader, value, &text))
        return false;
    if (span_equal_nocase(text, SPAN("none"))) {
        *amount = POLICY_NO_LIMIT;
        return true;
    }
    if (!range->parse(text, amount, loader->error))
        return loader_blame(loader, value);
    if (*amount >= range->least && *amount <= range->most)
        return true;
    CLEANUP(buffer_free) struct buffer bound = {0};
    bool is_low = *amount < range->least;
    limit_append_amount(&bound, kind, is_low ? range->least : range->most);
    loader_fail(loader, value, NULL, "%s is too %s a limit", text.ptr, is_low ? "low" : "high");
    return error_set_fix(loader->error, "write at %s %s, or \"none\" for no limit", is_low ? "least" : "most",
                         buffer_view_string(&bound));
}

static const struct key keys[] = {
    {"max-size", key_parse_limit, offsetof(struct policy_sandbox, limits[LIMIT_AUDIT]), .default_text = "1G",
     .flag = "audit-max-size", .argument = "SIZE", .help = "Stop the task once it has logged this much (1G)."},
};

const struct section audit_section = {"under audit:", keys, COUNT(keys)};
