/* Picks, from known words, the one that a misspelt word was most likely meant to be. */
#pragma once

#include "base/span.h"

/* Start from all zeros but `word`, offer each known word, then read `nearest`. */
struct spelling {
    struct span word;
    const char *nearest;
    size_t distance;
};

void spelling_offer(struct spelling *spelling, const char *known);

/* Whether `nearest` is so near that the word is likely a slip for it. */
bool spelling_is_close(const struct spelling *spelling);
