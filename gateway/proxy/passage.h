/* Keeps track of what is under way by the leave of a policy, so that it can be judged again when that is replaced. */
#pragma once

#include <sys/queue.h>

#include "rules/policy.h"

struct proxy;

/* A connection or an exchange. Start from all zeros, with `review` set. */
struct passage {
    /* The proxy has a new policy. This may close any passage, itself included. */
    void (*review)(struct passage *passage);
    /* The proxy is about to exit. This charges what it has used so far, and closes nothing. May be NULL. */
    void (*settle)(struct passage *passage);
    const struct policy *policy; /* that it points into, and keeps from being freed; NULL unless it is open */
    LIST_ENTRY(passage) in_proxy;
};

/* All zeros is none. */
struct passages {
    LIST_HEAD(passage_list, passage) open;
    struct policy **retired;
    size_t retired_count;
};

/* Call it whenever the passage has been judged by the proxy's policy. */
void passage_open(struct proxy *proxy, struct passage *passage);

/* Harmless if it is not open. */
void passage_close(struct passage *passage);

/* For a proxy that exits: the keeper hears of all that has been spent, or ending a task would get around its budgets.
 */
void passages_settle(struct proxy *proxy);

/* Takes `policy`, puts it in force, and reviews every passage. */
void passages_replace_policy(struct proxy *proxy, struct policy *policy);
