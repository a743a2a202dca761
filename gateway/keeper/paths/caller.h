/* Who started lychgate, and where that user's own folders are. */
#pragma once

#include "base/arena.h"

struct caller {
    const char *user;
    const char *home;         /* absolute; from $HOME, or else the account */
    const char *account_home; /* what the account says, which $HOME may override; may be NULL */
    /* lychgate's own, by the XDG Base Directory specification. They need not exist. */
    const char *config_folder, *state_folder, *runtime_folder;
    const char *homes_folder; /* "homes" in its data folder */
};

/* Reads the environment and the account database. The texts live in `arena`. */
struct caller caller_find(struct arena *arena);

/* Puts the home in place of a leading "~" or "~/". */
const char *caller_expand(const struct caller *caller, const char *path, struct arena *arena);
