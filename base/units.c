#include "base/units.h"

#define SECOND_US UINT64_C(1000000)

enum { RATE_MAX_COUNT = 100000000 };

/* The first row for each length has its short name. */
static const struct period {
    const char *name;
    uint64_t us;
} periods[] = {
    {"s", SECOND_US},           {"sec", SECOND_US},      {"second", SECOND_US},      {"min", 60 * SECOND_US},
    {"minute", 60 * SECOND_US}, {"h", 3600 * SECOND_US}, {"hour", 3600 * SECOND_US}, {"day", 86400 * SECOND_US},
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
