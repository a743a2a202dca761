/* Resolves a path of the host, and keeps each symbolic link on the way, since whoever can replace one of those decides
 * where the path leads. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

struct route {
    const char *end;    /* absolute and free of links; from the first part that does not exist, as it was written */
    const char **links; /* where each link lies, spelled like `end` */
    size_t link_count;
};

/* A relative `path` starts at `from`, which is absolute and free of links. The result lives in `arena`. */
struct route route_trace(const char *from, const char *path, struct arena *arena);

/* As `route_trace`, but by the spelling alone: links are not followed. */
const char *route_tidy(const char *from, const char *path, struct arena *arena);

/* Whether two paths from the current folder lead to one regular file, or to one name that is still free. */
bool route_is_same_file(const char *one, const char *other);

/* Whether `path` is `folder` or lies below it. Both are spelled like a route's end. */
bool route_is_within(const char *path, const char *folder);
bool route_is_within_any(const char *path, const char *const *folders, size_t count);

/* For a `path` within `from`: the same place within `to`. "" stands for the root in both. */
const char *route_move(const char *path, const char *from, const char *to, struct arena *arena);

/* Makes the folder and its missing parents, with mode 0700. Sets errno on failure. */
MUST_USE bool route_make_folders(const char *path);

/* Appends a pattern of shell wildcards that matches this path alone. */
void route_append_escaped(struct buffer *out, const char *path);
