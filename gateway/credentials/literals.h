/* Searches for many exact strings at once, at a speed that hardly depends on how many there are. */
#pragma once

#include "base/span.h"

struct literal {
    struct span text;
    size_t credential;
    /* In Base64, the character on either side may hold a few bits of the secret. A match then takes it in. */
    bool spills_before, spills_after;
};

struct match {
    size_t start, end, credential;
};

/* All zeros is an empty list. */
struct matches {
    struct match *items;
    size_t count, capacity;
};

void matches_free(struct matches *matches);

struct literals;

struct literals *literals_new(void);

/* Copies the text, which is not empty. One that is already there is passed over. */
void literals_add(struct literals *literals, struct literal literal);

/* SIZE_MAX if there is none. */
size_t literals_shortest(const struct literals *literals);

/* Appends every occurrence, in no set order. */
void literals_find(const struct literals *literals, struct span text, struct matches *matches);

/* Wipes the texts. */
void literals_free(struct literals **literals);
