/* Takes from a client's description of its front what may stand in `task.start`. */
#pragma once

#include "base/buffer.h"

/* Emits the members of a JSON object that a front may give. Whatever else is there, or has another form,
 * is left out. */
void description_emit(struct span json, struct buffer *record);

/* The kind of front of that name, as a text that lasts; or NULL. */
const char *description_find_door(const char *name);
