/* The keeper's share of a task's log: it writes the first and the last record, and follows the proxy's between them. */
#pragma once

#include "gateway/audit/follower.h"
#include "gateway/audit/log.h"
#include "gateway/keeper/alerts/feed.h"
#include "gateway/keeper/front.h"

struct record_listener {
    void (*hear)(void *context, struct span record); /* may be NULL */
    void *context;
};

/* Starts as all zeros, with its file closed. */
struct task_log {
    struct record_listener listener; /* hears the first and the last record too */
    bool is_open, is_hearsay;
    struct audit_log file;
    struct feed_source source;      /* where others find the task, once it has started */
    struct audit_follower follower; /* its chain is the task's, as far as it has been read */
};

/* Checks the name and the labels. */
MUST_USE bool task_log_check(const struct task_order *order, struct error *error);

/* Gives the outcome its task and its log, and covers that in the view. */
MUST_USE bool task_log_open(struct task_log *log, const struct task_order *order, struct outcome *outcome,
                            struct error *error);

/* Writes `task.start`. */
MUST_USE bool task_log_start(struct task_log *log, const struct front *front, struct error *error);

/* Brings the outcome's denials up to date, or a step nearer: a flood in one log must not hold up the loop. Says whether
 * it has caught up. */
MUST_USE bool task_log_follow(struct audit_follower *follower, const struct record_listener *listener,
                              struct outcome *outcome);

/* Writes `task.end`, if the log was started, and closes it. Call it once the proxy has gone. `notes` has a line for
 * the action of each `policy` record that the proxy did not get to. */
MUST_USE bool task_log_end(struct task_log *log, struct span notes, struct outcome *outcome, struct error *error);
