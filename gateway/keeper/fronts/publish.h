/* Opens the ports of the host's loopback that lead into a sandbox. */
#pragma once

#include "base/sandbox_events.h"
#include "rules/policy.h"

/* `out` starts as all zeros, and needs closing also after a failure. */
MUST_USE bool publish_listen(const struct policy_sandbox *sandbox, struct sandbox_published *out, struct error *error);

/* Sends the listeners to the proxy, and closes ours. */
MUST_USE bool publish_hand_over(struct sandbox_published *published, int link, struct error *error);

void publish_close(struct sandbox_published *published);
