/* Lists the values of a field's arguments, whether they are written inline or come in variables. */
#pragma once

#include "base/error.h"
#include "base/span.h"

struct graphql_visitor {
    /* Gets each scalar but null, under the nearest name around it. A string comes without its quotes, and an inline
     * one with its escapes as they were written. */
    bool (*visit)(void *context, struct span name, struct span value, struct error *error);
    void *context;
    struct span variables; /* the request's JSON object, or empty */
    size_t variable_uses;  /* so far; each one reads the variables again, so they are limited */
};

/* `arguments` is a `struct graphql_selection`'s. Fails on a variable that the request leaves to its default. */
MUST_USE bool graphql_arguments_visit(struct span arguments, struct graphql_visitor *visitor, struct error *error);
