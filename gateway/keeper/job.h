/* Runs one task as this process's own job: with its signals, and a control socket. */
#pragma once

#include "gateway/keeper/task.h"

enum { JOB_SIGNAL_COUNT = 10 };

/* Set the first four members, and zero the rest. Any failure goes into the outcome. */
struct job {
    const struct task_order *order;
    struct outcome *outcome;
    void (*on_signal)(struct job *job, int number); /* but for one that means a reload */
    void (*on_stopped)(void *job);                  /* as in `struct task_listener` */

    struct event_base *events;
    struct event *signals[JOB_SIGNAL_COUNT];
    struct task *task;
    struct control *control;
    bool had_terminal, is_over;
};

/* The steps of `job_run`. The last must come whatever the others give. */
MUST_USE bool job_open(struct job *job, struct front *front);
MUST_USE bool job_start(struct job *job);
void job_await(struct job *job);
void job_close(struct job *job);

/* For a front with no workload of ours, which a signal that would end a program ends in good order. Takes `front`. */
void job_run(const struct task_order *order, struct front *front, struct outcome *outcome);
