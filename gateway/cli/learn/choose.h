/* Picks the presets that meet needs. */
#pragma once

#include "gateway/cli/learn/needs.h"

/* Gives the preset that meets most of the unmet needs, as it stands under `use`, and marks those as met; or NULL.
 * `fate` gets the worst of theirs. One with credentials is picked only if the logs show them in use, so learning never
 * hands a task a secret that it did not have. */
const char *choose_preset(const struct need_list *needs, struct arena *arena, enum fate *fate);
