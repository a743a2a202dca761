#include "base/clock.h"

#include <time.h>

#include "base/buffer.h"

static uint64_t read_us(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t clock_steady_us(void)
{
    return read_us(CLOCK_BOOTTIME);
}

uint64_t clock_wall_us(void)
{
    return read_us(CLOCK_REALTIME);
}

bool clock_parse(struct span text, const char *format, uint64_t *out_s)
{
    CLEANUP(buffer_free) struct buffer copy = {0};
    buffer_append(&copy, text);
    const char *start = buffer_view_string(&copy);
    struct tm parts = {0};
    if (strptime(start, format, &parts) != start + text.len)
        return false;
    long offset_s = parts.tm_gmtoff; /* which timegm clears */
    time_t seconds = timegm(&parts) - offset_s;
    *out_s = (uint64_t)seconds;
    return seconds >= 0;
}

bool clock_parse_rfc3339(struct span text, uint64_t *out_s)
{
    struct span whole, rest;
    span_split(text, '.', &whole, &rest);
    while (rest.len && ascii_is_digit(rest.ptr[0]))
        rest = span_skip(rest, 1);
    CLEANUP(buffer_free) struct buffer plain = {0};
    buffer_append(&plain, whole);
    buffer_append(&plain, rest);
    /* Section 5.6 allows a space for the T, and Python prints one. */
    return clock_parse(buffer_view(&plain), "%Y-%m-%dT%H:%M:%S%z", out_s) ||
           clock_parse(buffer_view(&plain), "%Y-%m-%d %H:%M:%S%z", out_s);
}
