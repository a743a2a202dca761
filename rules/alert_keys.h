/* Declares the keys that say who hears of a task's alerts, and which of them end it. */
#pragma once

#include "rules/keys.h"

extern const struct section receiver_section;

/* Adds an item of `alerts` to the policy that is `field`. */
MUST_USE bool key_add_receiver(struct loader *loader, const struct node *value, void *field);

/* Adds an item of `stop-on` to a `uint32_t` set of reasons. */
MUST_USE bool key_add_stop_reason(struct loader *loader, const struct node *value, void *field);
