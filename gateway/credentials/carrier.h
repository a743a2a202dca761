/* Finds the headers and query parameters in which some server would look for a key, and takes their values apart. */
#pragma once

#include "gateway/http/message.h"
#include "rules/policy.h"

struct carrier_name {
    struct span text;
    bool is_parameter;
    uint64_t guarded_for; /* the credentials on whose hosts it may hold nothing but a placeholder */
};

/* The names that are common to many services, and those of a policy's credentials. */
struct carrier_names {
    struct carrier_name *items;
    size_t count;
};

struct carrier {
    const struct carrier_name *name; /* the one that a lenient server would take it for */
    struct span spelling;            /* its own name, decoded; empty if servers disagree on where it starts */
    struct http_field *field;        /* NULL for a parameter */
    struct span raw_value;           /* a parameter's points into the target */

    /* The value, decoded, is `scheme` (a word and spaces, or nothing) and then one key, or Basic's user and password.
     */
    struct span scheme, keys[2];
    size_t key_count;
    bool is_signature; /* of AWS's: the one key is the id that the value names, and cannot be swapped in place */
};

struct carriers {
    struct carrier *items;
    size_t count;
};

struct carrier_names carrier_names_new(const struct policy *policy, struct arena *arena);

/* NULL if no server would read a key from a header of that name. */
const struct carrier_name *carrier_names_find_header(const struct carrier_names *names, struct span header);

/* Headers come first, then parameters in the order of the target. */
struct carriers carriers_find(const struct carrier_names *names, const struct http_head *request, struct arena *arena);

/* The raw value that `scheme` and `keys` now spell. */
struct span carrier_encode(const struct carrier *carrier, struct arena *arena);
