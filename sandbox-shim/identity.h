/* Who the workload is, inside its user namespace and on the host. */
#pragma once

#include <sys/types.h>

#include "base/sandbox_link.h"

struct step;

struct identity {
    uid_t uid, host_uid;
    gid_t gid, host_gid;
    /* The caller is the machine's root. The workload is then someone else on the host, and is lent what is root's. */
    bool is_privileged;
};

/* Fails if the workload would have to be the machine's root. */
MUST_USE bool identity_choose(const struct sandbox_spec *spec, struct identity *out, struct error *error);

/* Like fork(), into new namespaces. */
MUST_USE pid_t identity_fork(unsigned long namespaces, struct error *error);

/* The parent maps the ids of the child's user namespace, and then the child takes them. */
MUST_USE bool identity_map(const struct identity *identity, pid_t child, struct error *error);
MUST_USE bool identity_assume(const struct identity *identity, struct error *error);

/* Remembers the last mapping, which most mounts share. Start with `user_namespace` at -1. */
struct identity_lender {
    const struct identity *identity;
    int user_namespace;
    uid_t uid;
    gid_t gid;
};

/* For root: maps ids in the step's open tree, so that the workload has the rights of the tree's owner there. */
MUST_USE bool identity_lend(struct identity_lender *lender, const struct step *step, struct error *error);
void identity_lender_close(struct identity_lender *lender);

/* For root: without this, the workload could use its streams but not open /dev/stdout. */
MUST_USE bool identity_lend_streams(const struct identity *identity, const struct sandbox_spec *spec,
                                    struct error *error);
