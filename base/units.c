#include "base/units.h"

#define SECOND_US UINT64_C(1000000)

enum { RATE_MAX_COUNT = 100000000, DURATION_MAX_COUNT = 10000000 };

/* The first row for each length has its short name. */
static const struct period {
    const char *name;
    uint64_t us;
} periods[] = {
    {"s", SECOND_US},           {"sec", SECOND_US},       {"second", SECOND_US},      {"min", 60 * SECOND_US},
    {"minute", 60 * SECOND_US}, {"h", 3600 * SECOND_US},  {"hour", 3600 * SECOND_US}, {"day", 86400 * SECOND_US},
    {"m", 60 * SECOND_US},      {"d", 86400 * SECOND_US}, {"hr", 3600 * SECOND_US},
};

/* 0 for an unknown name. One letter has no plural, so "ms" is never minutes. */
static uint64_t find_period_us(struct span name)
{
    if (name.len > 2 && ascii_lower(name.ptr[name.len - 1]) == 's')
        name.len--;
    for (size_t i = 0; i < COUNT(periods); i++)
        if (span_equal_nocase(name, span_view_string(periods[i].name)))
            return periods[i].us;
    return 0;
}

bool units_parse_rate(struct span text, struct rate *out, struct error *error)
{
    struct span count_text, unit;
    uint64_t count = 0;
    span_split(text, '/', &count_text, &unit);
    uint64_t period_us = find_period_us(span_trim(unit));
    if (span_parse_number(span_trim(count_text), RATE_MAX_COUNT, &count) && count && period_us) {
        *out = (struct rate){count, period_us};
        return true;
    }
    error_set(error, NULL, "\"%.*s\" is not a rate", SPAN_ARG(text));
    return error_set_fix(error, "write a count from 1 to %d per s, min, h or day, such as 60/min", RATE_MAX_COUNT);
}

const char *units_period_name(const struct rate *rate)
{
    for (size_t i = 0; i < COUNT(periods); i++)
        if (periods[i].us == rate->period_us)
            return periods[i].name;
    return "";
}

/* Reads a number and the letter that multiplies it, and leaves the rest in `text`. */
static bool take_amount(struct span *text, uint64_t base, uint64_t *out)
{
    enum { MAX_DIGITS = 18 };
    uint64_t number = 0, divisor = 0, factor = 1;
    size_t digits = 0;
    for (*text = span_trim(*text); text->len && digits <= MAX_DIGITS; *text = span_skip(*text, 1)) {
        if (ascii_is_digit(text->ptr[0])) {
            number = number * 10 + (text->ptr[0] - '0');
            divisor *= 10;
            digits++;
        } else if (text->ptr[0] == '.' && !divisor) {
            divisor = 1;
        } else if (text->ptr[0] != '_') {
            break;
        }
    }
    *text = span_trim(*text);
    size_t power = text->len ? span_find_byte(SPAN("kmgt"), ascii_lower(text->ptr[0])) + 1 : 0;
    *text = span_skip(*text, power > 0);
    while (power--)
        factor *= base;
    if (!digits || digits > MAX_DIGITS || number > INT64_MAX / factor || (divisor && factor == 1))
        return false;
    *out = number * factor / (divisor ? divisor : 1);
    return true;
}

bool units_parse_size(struct span text, uint64_t *out_bytes, struct error *error)
{
    struct span unit = text;
    return (take_amount(&unit, 1024, out_bytes) &&
            (!unit.len || span_equal_nocase(unit, SPAN("B")) || span_equal_nocase(unit, SPAN("iB")))) ||
           error_set(error, "write a number of bytes, with K, M, G or T if you like, such as 10M",
                     "\"%.*s\" is not a size", SPAN_ARG(text));
}

bool units_parse_count(struct span text, uint64_t *out, struct error *error)
{
    struct span rest = text;
    return (take_amount(&rest, 1000, out) && !rest.len) ||
           error_set(error, "write a whole number, such as 1000 or 2M", "\"%.*s\" is not a count", SPAN_ARG(text));
}

bool units_parse_thousandths(struct span text, uint64_t *out, struct error *error)
{
    struct span whole, decimals;
    uint64_t ones = 0, fraction = 0;
    bool has_point = span_split(text, '.', &whole, &decimals);
    if (((whole.len || !has_point) && !span_parse_number(whole, UINT32_MAX, &ones)) || decimals.len > 3 ||
        (has_point && !span_parse_number(decimals, 999, &fraction)))
        return error_set(error, "write one such as 2 or 0.5", "\"%.*s\" is not a number", SPAN_ARG(text));
    for (size_t i = decimals.len; i < 3; i++)
        fraction *= 10;
    *out = ones * 1000 + fraction;
    return true;
}

static bool is_in_number(char byte)
{
    return ascii_is_digit(byte) || byte == '.';
}

/* Takes what stands at the start of `text`: a number, or else all up to the next one. */
static struct span take_part(struct span *text, bool is_number)
{
    size_t length = 0;
    while (length < text->len && is_in_number(text->ptr[length]) == is_number)
        length++;
    struct span part = span_first(*text, length);
    *text = span_skip(*text, length);
    return span_trim(part);
}

static bool refuse_duration(struct span text, struct error *error)
{
    return error_set(error, "write numbers with d, h, m or s, the largest unit first, such as 15m or 1h30m",
                     "\"%.*s\" is not a duration", SPAN_ARG(text));
}

bool units_parse_duration(struct span text, uint64_t *out_us, struct error *error)
{
    uint64_t total_us = 0, last_unit_us = UINT64_MAX;
    for (struct span rest = span_trim(text); rest.len;) {
        uint64_t thousandths = 0;
        bool is_number = units_parse_thousandths(take_part(&rest, true), &thousandths, error);
        if (thousandths > DURATION_MAX_COUNT * UINT64_C(1000))
            return error_set(error, "write it in a larger unit: m, h or d", "the number in \"%.*s\" is more than %d",
                             SPAN_ARG(text), DURATION_MAX_COUNT);
        /* Each unit is smaller than the last, which also keeps the total from overflowing. */
        uint64_t unit_us = find_period_us(take_part(&rest, false));
        if (!is_number || !unit_us || unit_us >= last_unit_us)
            return refuse_duration(text, error);
        total_us += thousandths * (unit_us / 1000);
        last_unit_us = unit_us;
    }
    if (!total_us)
        return refuse_duration(text, error);
    *out_us = total_us;
    return true;
}
