/* A keeper's broker of shared limits, between a proxy that says what a script tells it to and a ledger in memory. */
#pragma once

#include "base/span.h"

/* Each line is a letter and then numbers. "w", "s" and "e" send those as the fields of a PROXY_SHARE_WANTED, _SPENT and
 * _SETTLED; "l" has the ledger do its jobs, and "f" fail them; any other line is sent as it is.
 *
 * Requires that no more requests go on than the budget has, and that nothing which other tasks spent is given back.
 * Says whether a request was admitted. */
bool shares_play(struct span script);
