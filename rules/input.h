/* All that a policy is made from, as plain data, so that two processes can load the same one. */
#pragma once

#include "base/arena.h"
#include "base/parcel.h"

enum { POLICY_MAX_BYTES = 4 * 1024 * 1024 };

/* One flag from the command line. */
struct policy_setting {
    const char *flag;  /* a `policy_flag`'s name, without the dashes */
    const char *value; /* NULL or "" for a flag that takes none */
};

/* All zeros is the policy that allows nothing. Everything is borrowed. */
struct policy_input {
    const char *path; /* for messages and relative paths; NULL or "" if there is no file */
    struct span text;
    struct policy_setting *settings;
    size_t setting_count;
};

void policy_input_add_to_parcel(const struct policy_input *input, struct parcel *parcel);

/* The result points into `parcel` and `arena`. `parcel_read_whole` tells whether it was all there. */
struct policy_input policy_input_from_parcel(struct parcel *parcel, struct arena *arena);

/* A command-line flag that sets a key of the policy. */
struct policy_flag {
    const char *name;     /* "allow" */
    const char *argument; /* "RULE"; NULL if it takes none */
    const char *help;
    bool is_sandbox; /* of use only to a command that builds a sandbox */
};

/* Gives the flags in the order of the help text, from index 0, and false past the last. */
MUST_USE bool policy_flag_at(size_t index, struct policy_flag *out);
