/* Collects the alerts that go out together. Repeats share one alert, and so does the rest of a flood, so that a round
 * stays small, something new stands out in it, and the counts still add up. */
#pragma once

#include "gateway/keeper/alerts/feed.h"

/* Takes what the feed has, but no more than keeps the first of it prompt. Gives an array of alerts, to be released: the
 * gravest first or, for a receiver of all events, each record in its order. */
json_t *round_collect(struct feed *feed);
