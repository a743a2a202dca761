/* Sets up the way to the internet from the policy's `upstream` section. */
#pragma once

#include "base/upstream.h"
#include "certs/roots.h"
#include "gateway/net/dial.h"

/* Fills in all of `dialer` but its `loop`, which is set. It reads the host's configuration, and lasts as long as the
 * process, as `names` and `arena` must. */
MUST_USE bool dialer_set_up(struct dialer *dialer, const struct upstream_names *names,
                            const struct upstream_access *access, enum roots_loading loading, struct arena *arena,
                            struct error *error);
