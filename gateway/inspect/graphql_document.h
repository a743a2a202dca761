/* Parses an executable GraphQL document (the specification of October 2021), and finds what it would run. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { GRAPHQL_MAX_BYTES = 1024 * 1024, GRAPHQL_MAX_DEPTH = 128 };

/* A field at the top of an operation, be it written there or in a fragment. */
struct graphql_root {
    struct span operation; /* "query", "mutation" or "subscription" */
    struct span name;      /* never the alias */
};

struct graphql_roots {
    struct graphql_root *items;
    size_t count;
};

/* Gives the roots of all operations, whichever one the request names. They point into `text`. */
MUST_USE bool graphql_document_read(struct span text, struct arena *arena, struct graphql_roots *out,
                                    struct error *error);
