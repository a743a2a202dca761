/* Takes one part of a sandbox's set-up by itself, for `lychgate doctor`. It is the shim that tries, since AppArmor
 * grants namespaces by program. */
#pragma once

#include "base/sandbox_link.h"

/* The verdict goes to the keeper, unless this fails before there is one. */
MUST_USE bool trial_run(enum sandbox_feature feature, struct error *error);
