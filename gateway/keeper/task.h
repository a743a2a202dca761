/* The life of one task: its proxy and its shim, from their start until both have gone. Any number of tasks can share
 * an event loop. */
#pragma once

#include <event2/event.h>

#include "gateway/keeper/control/helm.h"
#include "gateway/keeper/order.h"
#include "gateway/keeper/outcome.h"

struct task;

struct task_listener {
    /* No process of the workload is left, and the proxy has written its last record. */
    void (*on_over)(void *context);
    /* Its first process has been stopped by a signal. SIGCONT lets it go on. */
    void (*on_stopped)(void *context);
    void *context;
};

/* Starts the two processes first of all, so that they get ready while the keeper does. `outcome` is filled in as the
 * task goes, and must outlive it. */
MUST_USE bool task_new(struct event_base *events, const struct task_listener *listener, struct outcome *outcome,
                       struct task **out, struct error *error);

/* Gathers what the order needs and sets the task going. `streams` stay the caller's. */
MUST_USE bool task_start(struct task *task, const struct task_order *order, const int streams[static 3],
                         struct error *error);

/* Passes a signal on. Before the workload has started, it ends the task, unless it is one of job control. */
void task_signal(struct task *task, int number);

/* Kills the workload. The task's end follows as usual. */
void task_stop(struct task *task);

/* Hands the shim the connection of a `lychgate exec`, if the workload is running. It stays the caller's too. */
void task_admit(struct task *task, int connection);

/* These two are for a task that has been started. */
struct helm *task_helm(struct task *task);

struct task_origin {
    uint64_t started_us;
    struct chain chain; /* past `task.start` */
};
struct task_origin task_origin(const struct task *task);

/* Kills what is left, and writes `task.end`. A failure to do so goes into the outcome. */
void task_end(struct task **pointer);
