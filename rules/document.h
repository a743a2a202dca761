/* Reads YAML text into a tree of texts, lists and maps, each with its place. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { DOCUMENT_MAX_DEPTH = 32, DOCUMENT_MAX_EXPANDED_BYTES = 16 * 1024 * 1024 };

enum node_kind { NODE_EMPTY, NODE_TEXT, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    struct span text;          /* has a NUL after it, and none inside */
    const struct node **items; /* in a map, each key is followed by its value; the keys are distinct texts */
    size_t count;
    unsigned line, column; /* from 1 */
    size_t expanded_bytes; /* what the node would cost with its aliases written out */
};

/* Text with no document gives an empty node. An error's cause starts with "SOURCE:LINE:COLUMN". */
MUST_USE bool document_parse(const char *source, struct span text, struct arena *arena, const struct node **out,
                             struct error *error);

/* The key's value, or NULL. Any node may be asked. */
const struct node *node_find(const struct node *map, const char *key);
