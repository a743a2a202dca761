/* Reads the two clocks, and times that are written out. */
#pragma once

#include "base/span.h"

/* Never jumps, and counts the time that the machine sleeps. For rates, durations and caches. */
uint64_t clock_steady_us(void);

/* Since 1970. For records and certificates. */
uint64_t clock_wall_us(void);

/* Gives the seconds since 1970. `format` is strptime's and must fit all of `text`; without "%z" the time is UTC. */
MUST_USE bool clock_parse(struct span text, const char *format, uint64_t *out_s);

/* As `clock_parse`, for RFC 3339's "2027-01-02T09:00:00.5+01:00". */
MUST_USE bool clock_parse_rfc3339(struct span text, uint64_t *out_s);
