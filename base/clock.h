/* Reads the two clocks. */
#pragma once

#include "base/attributes.h"

/* Never jumps, and counts the time that the machine sleeps. For rates, durations and caches. */
uint64_t clock_steady_us(void);

/* Since 1970. For records and certificates. */
uint64_t clock_wall_us(void);
