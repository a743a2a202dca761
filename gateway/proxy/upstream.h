/* Sets up the way to the internet from the policy's `upstream` section. */
#pragma once

#include "gateway/proxy/proxy.h"

/* Fills in `dialer` and `pool`. This is the last that the proxy reads of the host's configuration. */
MUST_USE bool upstream_set_up(struct proxy *proxy, const struct proxy_start *start, struct arena *arena,
                              struct error *error);
