/* Works out what a task in the current folder is likely to need, from its files and the user's own settings. */
#pragma once

#include "base/arena.h"

enum suggestion_key { SUGGEST_USE, SUGGEST_ALLOW, SUGGEST_ENV, SUGGEST_KEY_COUNT };

/* An item for one of the policy's lists. Neither text has a quote, a backslash or a line break. */
struct suggestion {
    enum suggestion_key key;
    const char *value, *why;
    bool is_left_off; /* it is for a person to complete, or to choose */
};

struct suggestions {
    struct suggestion *items;
    size_t count;
};

/* Registries come from the user's clients, never from the project's files: those could be an attacker's. No login or
 * key is copied. */
struct suggestions survey_project(struct arena *arena);
