/* A tree whose nodes are found by their parent and a label, all through one hash table. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "rules/rule.h"

enum { TREE_MAX_LABEL_BYTES = RULE_MAX_BYTES };

/* All zeros is an empty tree. Any address can serve as a parent. */
struct tree {
    struct map edges;
    struct arena arena;
};

/* NULL if there is no such child. */
void *tree_find(const struct tree *tree, const void *parent, struct span label);

/* Gives the child, after making it of `size` zero bytes if there was none. `label` is copied. */
void *tree_grow(struct tree *tree, const void *parent, struct span label, size_t size);

void tree_free(struct tree *tree);
