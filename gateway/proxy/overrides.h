/* The header fields with which a server can be made to act on another host, path or method than the request names. */
#pragma once

#include "gateway/http/message.h"

/* Gives the values of those that name a method, in the arena. They are judged, and then sent on. */
const struct span *overrides_find_methods(const struct http_fields *fields, struct arena *arena, size_t *count);

/* Removes those that name a host or a path, and all that are meant for a proxy. From trailers, which come too late to
 * be judged, those that name a method go too. */
void overrides_drop(struct http_fields *fields, bool are_trailers);
