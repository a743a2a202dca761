/* A gateway's own files. A client that is root or the gateway's user could mount them, and so keeps them from its
 * workload as it would a local task's. */
#pragma once

#include "gateway/keeper/paths/view.h"

/* The paths are absolute. */
struct gateway_files {
    struct string_list hidden; /* folders to cover, and files with secrets, which no mount may show */
    struct string_list held;   /* read-only */
    struct string_list words;  /* of the commands that the gateway runs, which may use nothing in an `rw` mount */
};

/* Passes over what the caller cannot see. */
MUST_USE bool gateway_files_guard(const struct gateway_files *files, struct view *view, struct error *error);
