/* Finds what the host has of the programs and settings that every sandbox shows. */
#pragma once

#include "base/arena.h"

struct survey {
    struct survey_entry {
        const char *path;
        const char *source; /* where the path really leads; or, if it is to stay a link, that link's text */
        bool is_link;
    } *entries;
    size_t count;
};

struct survey survey_take(struct arena *arena);
