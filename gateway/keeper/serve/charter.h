/* One of a gateway's policies as it was loaded, with the secrets that all its tasks share. */
#pragma once

#include <sys/queue.h>

#include "gateway/keeper/pantry.h"

struct charter {
    const char *name;
    struct policy_input input;
    struct policy *policy;
    struct caller caller;
    struct view view; /* has no mounts */
    struct pantry pantry;
    struct arena arena;

    size_t holder_count; /* the tasks that need it */
    LIST_ENTRY(charter) in_retired;
};

/* Reads NAME.yaml in `folder`, and its secrets. `out` needs freeing also after a failure. */
MUST_USE bool charter_load(struct event_base *events, const char *folder, const char *name,
                           struct secret_answers *answers, struct charter **out, struct error *error);

void charter_free(struct charter **charter);
