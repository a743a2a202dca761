/* Parses an executable GraphQL document (the specification of October 2021), and finds what it would run. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { GRAPHQL_MAX_BYTES = 1024 * 1024, GRAPHQL_MAX_DEPTH = 128 };

/* A field, or a fragment's spread. The fields of an inline fragment count among those around it. */
struct graphql_selection {
    struct span name;          /* never the alias; empty for a spread */
    struct span arguments;     /* from "(" on, or empty */
    struct graphql_set *below; /* NULL for a leaf */
};

/* Spreads share their fragment's set, and may form a cycle. */
struct graphql_set {
    struct graphql_selection *items;
    size_t count;
    struct span visited_for; /* the kind of operation */
    unsigned marks;          /* for the caller's own walk */
};

/* A field at the top of an operation, be it written there or in a fragment. */
struct graphql_root {
    struct span operation; /* "query", "mutation" or "subscription" */
    const struct graphql_selection *field;
};

struct graphql_roots {
    struct graphql_root *items;
    size_t count;
};

/* Gives the roots of all operations, whichever one the request names. They point into `text`. */
MUST_USE bool graphql_document_read(struct span text, struct arena *arena, struct graphql_roots *out,
                                    struct error *error);

/* Takes the next token off `rest`. It is empty at the end, and where none can be read. */
struct span graphql_take_token(struct span *rest);
