/* Lists the ways in which servers may read a path. */
#pragma once

#include "base/arena.h"

/* A way is a choice of decoding zero, one or two times, and then of four steps, each taken or not: "\" as "/",
 * ";…" dropped, "//" merged, and dot segments resolved. Each way has a bit in a set. */
enum { READING_WAYS = 3 * 2 * 2 * 2 * 2 };
#define READING_ALL_WAYS ((UINT64_C(1) << READING_WAYS) - 1)

struct reading {
    struct span path;
    uint64_t ways; /* that lead to this path */
};

/* Every way is in exactly one item. */
struct readings {
    struct reading items[READING_WAYS];
    size_t count;
};

/* The first reading is the path as it stands, but for the letter case of its escapes. A plain path has no other, and
 * takes nothing from `arena`. */
void readings_list(struct span path, struct arena *arena, struct readings *out);

/* RFC 3986, 5.2.4, for a path that starts with "/". Writes at most `path.len` bytes to `out`, and gives their number.
 */
size_t reading_resolve_dots(struct span path, char *out);

/* The form in which deny rules compare paths: lower case, with no last slash unless that is all. It is written to
 * `room`, which needs `path.len` bytes. */
struct span reading_widen(struct span path, char *room);
