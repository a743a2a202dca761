/* One of a gateway's policies as it was loaded, with the secrets that all its tasks share. */
#pragma once

#include <sys/queue.h>

#include "gateway/keeper/secrets/secret_set.h"

struct served_policy {
    const char *name;
    struct policy_input input;
    struct policy *policy;
    struct caller caller;
    struct view view; /* has no mounts */
    struct secret_set secrets;
    struct arena arena;

    size_t holder_count; /* the tasks that need it */
    LIST_ENTRY(served_policy) in_retired;
};

/* Reads NAME.yaml in `folder`, and its secrets. `out` needs freeing also after a failure. */
MUST_USE bool served_policy_load(struct event_base *events, const char *folder, const char *name,
                                 struct secret_answers *answers, struct served_policy **out, struct error *error);

void served_policy_free(struct served_policy **served);
