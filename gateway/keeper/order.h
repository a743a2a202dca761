/* What a task is asked to be. */
#pragma once

#include "gateway/keeper/guard/guard.h"
#include "gateway/keeper/workspace/tools.h"

/* Everything is borrowed, and must outlive the task. */
struct task_order {
    const struct policy *policy;
    const struct policy_input *input; /* that `policy` was loaded from */
    struct view *view;                /* the task adds what it must cover or hold; without a sandbox it has no mounts */
    struct guard *guard;              /* of that view, for a sandbox */
    const struct tools *tools;        /* likewise */
    struct child *shim;               /* likewise: one that has been started, for the task to take */
    struct secret_set *secrets;       /* of that policy, to share with other tasks; NULL for one of its own */
    struct ledger *ledger;            /* a gateway's; NULL for the counters in the caller's state folder */
    struct gateway *gateway;          /* that keeps the secrets and the log; NULL if this process does */
    struct string_list argv;
    struct string_list labels; /* KEY=VALUE */
    const char *name, *audit;  /* NULL for the defaults */

    /* Only a gateway sets these. */
    const char *served_policy; /* the name by which clients ask for it */
    const char *audit_folder;  /* in place of the caller's state folder */
    uint64_t serial;           /* see base/steering.h */
    struct alerts *alerts;     /* for the gate to start, and for the order's owner to finish */
};

/* Emits the member "labels". */
void task_order_emit_labels(const struct task_order *order, struct buffer *out);
