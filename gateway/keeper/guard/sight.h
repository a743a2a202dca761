/* Finds where a task sees a path of the host. */
#pragma once

#include "gateway/keeper/paths/view.h"

struct sight {
    const char *inside; /* NULL if the path is in no mount, is covered, or has another mount over it */
    enum sandbox_access access;
};

/* Takes a route's end. Of several places it gives the most writable, and of those the one that is spelled the same. */
struct sight sight_find(const struct view *view, const char *path);

/* Whether the path is seen, and writes to it go at least as far as they do with `access`. */
bool sight_allows(struct sight sight, enum sandbox_access access);
