/* The life of one task, which is a front and a gate, from their start until both have gone. Any number of tasks can
 * share an event loop. */
#pragma once

#include "gateway/keeper/gate.h"

struct task;

struct task_listener {
    /* No process of the workload is left, and the proxy has written its last record. It may call `task_end`. */
    void (*on_over)(void *context);
    /* Its first process has been stopped by a signal. SIGCONT lets it go on. May be NULL. */
    void (*on_stopped)(void *context);
    void *context;
    /* Each record of its log, soon after it was written. It may not touch the task. May be NULL. */
    void (*on_record)(void *context, struct span record);
};

/* Takes `front`, also when it fails. Starts the proxy first of all, unless the order names a gateway. `outcome` is
 * filled in as the task goes; it and the order must outlive the task. */
MUST_USE bool task_new(struct event_base *events, const struct task_order *order, struct front *front,
                       const struct task_listener *listener, struct outcome *outcome, struct task **out,
                       struct error *error);

/* For one that no task is to take after all. */
void front_discard(struct front *front);

/* The first gathers what the order needs and starts the front. The second puts the task on record and sets it going.
 * After a failure of either, `on_over` does not come, and `task_end` must follow. */
MUST_USE bool task_open(struct task *task, struct error *error);
MUST_USE bool task_launch(struct task *task, struct error *error);

/* Passes a signal on. Before the workload has started, it ends the task, unless it is one of job control. */
void task_signal(struct task *task, int number);

/* Both end the task, and `on_over` follows as usual. The second marks it as stopped, unless it is ending already. */
void task_wind_down(struct task *task);
void task_stop(struct task *task, enum stop_cause cause);
bool task_is_ending(const struct task *task);

/* Hands the front the connection of a `lychgate exec`, if the workload is running. It stays the caller's too. */
void task_admit(struct task *task, int connection);

/* For the front: the workload's first process has been stopped by a signal. */
void task_note_stopped(struct task *task);

/* These four are for a task that has been launched. */
struct steering_queue *task_steering(struct task *task);

/* Looks at its log now, and not only at the next tick. */
void task_follow(struct task *task);

/* For a task whose order has a secret set: its secrets come from this one from now on, which must last likewise. */
void task_restock(struct task *task, const struct secret_set *secrets);

struct task_origin {
    uint64_t started_us;
    struct chain chain; /* past `task.start` */
};
struct task_origin task_origin(const struct task *task);

/* Kills what is left, and writes `task.end`. A failure to do so goes into the outcome. */
void task_end(struct task **pointer);
