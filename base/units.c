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
    {"m", 60 * SECOND_US},      {"d", 86400 * SECOND_US},
};

bool units_parse_rate(struct span text, struct rate *out, struct error *error)
{
    struct span count_text, unit;
    uint64_t count = 0;
    span_split(text, '/', &count_text, &unit);
    if (span_parse_number(span_trim(count_text), RATE_MAX_COUNT, &count) && count)
        for (size_t i = 0; i < COUNT(periods); i++)
            if (span_equal_nocase(span_trim(unit), span_view_string(periods[i].name))) {
                *out = (struct rate){count, periods[i].us};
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

bool units_parse_duration(struct span text, uint64_t *out_us, struct error *error)
{
    size_t digits = 0;
    while (digits < text.len && (ascii_is_digit(text.ptr[digits]) || text.ptr[digits] == '.'))
        digits++;
    uint64_t thousandths = 0;
    bool is_number = units_parse_thousandths(span_first(text, digits), &thousandths, error);
    if (thousandths > DURATION_MAX_COUNT * UINT64_C(1000))
        return error_set(error, "write it in a larger unit: m, h or d", "the number in \"%.*s\" is more than %d",
                         SPAN_ARG(text), DURATION_MAX_COUNT);
    if (is_number && thousandths)
        for (size_t i = 0; i < COUNT(periods); i++)
            if (span_equal_nocase(span_trim(span_skip(text, digits)), span_view_string(periods[i].name))) {
                *out_us = thousandths * (periods[i].us / 1000);
                return true;
            }
    return error_set(error, "write a number and s, m, h or d, such as 15m", "\"%.*s\" is not a duration",
                     SPAN_ARG(text));
}
