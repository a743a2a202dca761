/* Counts refused packets so that a flood makes few reports, and the counts still add up.
 * The first packet to a destination is reported at once; those that follow wait for the end of the round. */
#pragma once

#include "base/sandbox_events.h"

enum { TALLY_MAX_DESTINATIONS = 64 };

/* All zeros is the start of a round. */
struct tally {
    struct sandbox_packet repeats[TALLY_MAX_DESTINATIONS];
    size_t count;
    uint64_t others; /* packets with no room in `repeats`, or whose destination is not known */
};

/* Reads the headers of an IPv4 or IPv6 packet, as one packet. */
MUST_USE bool tally_parse(struct span bytes, struct sandbox_packet *out);

/* Says whether the caller is to report `packet` now. If not, it has been counted. */
MUST_USE bool tally_add(struct tally *tally, const struct sandbox_packet *packet);

/* Ends the round: takes out one report at each call, and returns false once the tally is empty. */
MUST_USE bool tally_take(struct tally *tally, struct sandbox_packet *out);
