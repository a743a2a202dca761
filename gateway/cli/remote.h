/* Finds the caller's running tasks, or those of a gateway, and calls the control API of one. */
#pragma once

#include <jansson.h>

#include "gateway/cli/options.h"

struct remote {
    int runtime_folder;
    const char *socket; /* its name there */
    const char *task;
    const char *gateway; /* the path of the socket that serves it instead, and `socket` is then its id; or NULL */
};

struct remotes {
    int runtime_folder;
    const char *gateway; /* to ask in place of the runtime folder, or NULL */
    json_t *listing;     /* its answer, which the items point into */
    struct remote *items;
    size_t count;
    struct arena arena;
};

/* Lists the tasks that are alive. Start `out` as one of the two below, or pass it again for a new list. */
MUST_USE bool remotes_list(struct remotes *out, struct error *error);
void remotes_free(struct remotes *remotes);
#define REMOTES_NONE ((struct remotes){.runtime_folder = -1})
#define REMOTES_OF(options) ((struct remotes){.runtime_folder = -1, .gateway = (options)->gateway.path})

/* Lists them, and picks the one that `name` means: a task's, or its socket's. */
MUST_USE bool remotes_find(struct remotes *remotes, const char *name, const struct remote **out, struct error *error);

/* The shortest name that tells the task from the others. */
const char *remotes_name(const struct remotes *remotes, const struct remote *remote);

struct remote_call {
    const char *method;
    const char *path;    /* one that is empty or does not start with "/v1" continues the task's own */
    json_t *body;        /* is taken; may be NULL */
    unsigned patience_s; /* 0 for the usual */
};

/* `out` gets the answer, an object to release, also after a failure. */
MUST_USE bool remote_call(const struct remote *remote, struct remote_call call, json_t **out, struct error *error);

/* Appends a held request or a denied attempt as "POST https://example.com/a", printably. */
void remote_append_request(struct buffer *out, const json_t *request);
