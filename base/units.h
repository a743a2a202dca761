/* Reads quantities as people write them in policies and flags. */
#pragma once

#include "base/error.h"
#include "base/span.h"

/* A bucket of `count`, refilled at `count` per period. All zeros is no limit. */
struct rate {
    uint64_t count, period_us;
};

/* Accepts "60/min", with s, min, h or day, or their full words. */
MUST_USE bool units_parse_rate(struct span text, struct rate *out, struct error *error);

/* The short name of a parsed rate's period: "min", say. */
const char *units_period_name(const struct rate *rate);

/* Accepts "4096", "512K", "1.5G", "10MB" or "10 MiB". K, M, G and T are powers of 1024. */
MUST_USE bool units_parse_size(struct span text, uint64_t *out_bytes, struct error *error);

/* Accepts "2000000", "2_000_000", "500k" or "2M". Here K, M, G and T are powers of 1000. */
MUST_USE bool units_parse_count(struct span text, uint64_t *out, struct error *error);

/* Accepts "2" or "0.25", with at most three decimals. */
MUST_USE bool units_parse_thousandths(struct span text, uint64_t *out, struct error *error);

/* Accepts "90s", "15m" or "15min", "1.5h", "2 days" and "1h30m", with the largest unit first. Refuses 0. */
MUST_USE bool units_parse_duration(struct span text, uint64_t *out_us, struct error *error);
