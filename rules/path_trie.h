/* Finds the rules whose paths match a path, one segment at a time. */
#pragma once

#include "rules/tree.h"

/* A rule under some readings of its path. */
struct path_entry {
    const struct rule *rule;
    uint64_t ways;      /* as in rules/readings.h */
    uint8_t credential; /* whose scope or `foreign:` it is in */
    struct path_entry *next;
};

/* All zeros is an empty trie. */
struct path_node {
    struct path_entry *entries; /* of the paths that end here */
    struct glob_shape *shapes;
    struct path_node *deep; /* what follows a "**" */
    bool has_literals;
};

/* `pattern` starts with "/". An entry that says the same as an earlier one is dropped. */
void path_trie_add(struct tree *tree, struct path_node *root, struct span pattern, struct path_entry entry);

struct path_search {
    const struct tree *tree;
    bool star_matches_nothing; /* whether a lone "*" matches an empty segment */
    void (*found)(void *context, const struct path_entry *entry);
    void *context;
};

/* Reports each entry that matches. A path that does not start with "/" has no segments. */
void path_trie_search(const struct path_search *search, const struct path_node *root, struct span path);
