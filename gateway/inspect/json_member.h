/* Finds a member of a JSON object that every server would agree on. */
#pragma once

#include "base/json.h"

/* Gives the value of the member `name`, or nothing if `object` is no object or has none. Fails if it has a key that
 * only some servers would take for that name. */
MUST_USE bool json_member(struct span object, const char *name, struct span *value, struct error *error);
