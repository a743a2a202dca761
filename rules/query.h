/* Reads a target's query as servers do, and holds it to a rule's `query`. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "rules/terms.h"

/* Decoded. */
struct parameter {
    struct span name, value;
    bool is_disputed; /* only a server that also splits at ";" sees it */
};

struct parameters {
    struct parameter *items;
    size_t count;
};

struct parameters query_read(struct span target, struct arena *arena);

/* Whether a server might take the parameter for `name` or for a part of it, as Rails does with "name[key]". */
bool query_parameter_is(const struct parameter *parameter, struct span name);

/* For a rule that allows: each parameter is there, and whatever could be taken for it has one of its values. */
MUST_USE bool query_meets(const struct parameters *query, const struct field_conditions *conditions,
                          struct error *error);

/* For a rule that denies: each parameter could be taken to have one of its values. */
MUST_USE bool query_could_meet(const struct parameters *query, const struct field_conditions *conditions);
