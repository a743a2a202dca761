#include "rules/tree.h"

#include <assert.h>

enum { KEY_MAX_BYTES = sizeof(void *) + TREE_MAX_LABEL_BYTES };

static struct span make_key(const void *parent, struct span label, char key[static KEY_MAX_BYTES])
{
    assert(label.len <= TREE_MAX_LABEL_BYTES);
    memcpy(key, (const void *)&parent, sizeof parent);
    if (label.len)
        memcpy(key + sizeof parent, label.ptr, label.len);
    return (struct span){key, sizeof parent + label.len};
}

void *tree_find(const struct tree *tree, const void *parent, struct span label)
{
    char key[KEY_MAX_BYTES];
    return label.len <= TREE_MAX_LABEL_BYTES ? map_get(&tree->edges, make_key(parent, label, key)) : NULL;
}

void *tree_grow(struct tree *tree, const void *parent, struct span label, size_t size)
{
    char room[KEY_MAX_BYTES];
    struct span key = make_key(parent, label, room);
    void *child = map_get(&tree->edges, key);
    if (!child) {
        child = arena_alloc(&tree->arena, 1, size);
        map_put(&tree->edges, arena_copy(&tree->arena, key), child);
    }
    return child;
}

void tree_free(struct tree *tree)
{
    map_free(&tree->edges);
    arena_free(&tree->arena);
}
