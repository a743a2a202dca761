/* Tells which paths of the host a task can reach, and which it could have written. Paths are spelled like a route's
 * end. */
#pragma once

#include "gateway/keeper/workspace/tools.h"

/* Whether it lies in a folder that every sandbox has from the host, or has its own of. */
bool reach_is_systems(const char *path);

/* Whether the sandbox has the path, or the route's end and all its links, with the tools that are placed so far. */
bool reach_is_inside(const struct tools *tools, const char *path);
bool reach_is_whole(const struct tools *tools, const struct route *route);

/* Whether it is not to be trusted: it lies in an `rw` mount or in the project, or is covered. */
bool reach_is_doubtful(struct tools *tools, const char *path);

/* The first such place on the route, or NULL. */
const char *reach_find_doubt(struct tools *tools, const struct route *route);

/* Where the route goes on after its last doubtful link. The links from there on are needed inside too. */
const char *reach_find_rest(struct tools *tools, const struct route *route);
