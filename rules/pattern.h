/* Matches the values that conditions speak of: names, refs, parameters and JSON values. */
#pragma once

#include "base/span.h"

/* In each, "*" stands for any text. One that starts with "!" rules out what it matches, in any letter case. */
struct patterns {
    struct span *items;
    size_t count;
};

/* Whether no "!" pattern matches and another one does. A list of nothing but "!" patterns lets all else through, and
 * an empty list nothing. */
MUST_USE bool patterns_match(const struct patterns *patterns, struct span text);

/* The same, but as in a rule's path, "*" stays within a segment and "**" is any number of them. */
MUST_USE bool patterns_match_segments(const struct patterns *patterns, struct span text);

/* Whether a server might take the two for one name. Go's decoder ignores case, protobuf's takes fileUri for file_uri,
 * and one in C stops at a NUL. */
bool pattern_names_alike(struct span a, struct span b);
