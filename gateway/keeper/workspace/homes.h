/* The homes that last between tasks. Each is a folder of that name under "homes" in lychgate's data folder. A task is
 * given only the folder "files" in it, of which lychgate trusts nothing. */
#pragma once

#include <time.h>

#include "gateway/keeper/paths/view.h"

enum { HOME_SEED_BYTES = 32 };

/* A task's hold on a home. All zeros is none. */
struct home {
    const char *files; /* spelled like a route's end */
    int lock;          /* shared among tasks; it keeps the home from being removed */
    char seed[HOME_SEED_BYTES];
};

/* Makes the home if it is new. `out` needs closing also after a failure. */
MUST_USE bool home_open(const struct view *view, const char *name, struct home *out, struct error *error);

/* What its placeholders are made from; empty without a home. */
struct span home_seed(const struct home *home);

void home_close(struct home *home);

struct home_summary {
    const char *name, *files;
    uint64_t bytes; /* on the disk */
    time_t last_used;
    bool is_in_use;
};

/* In the order of their names. */
MUST_USE bool homes_list(const struct caller *caller, struct arena *arena, struct home_summary **out, size_t *count,
                         struct error *error);

/* Fails while a task uses it. */
MUST_USE bool homes_remove(const struct caller *caller, const char *name, struct error *error);
