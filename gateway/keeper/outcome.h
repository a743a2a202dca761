/* How a task ended: what `task.end` and --result hold. */
#pragma once

#include "base/proxy_link.h"
#include "base/reason.h"
#include "base/sandbox_link.h"
#include "gateway/keeper/guard/findings.h"
#include "gateway/keeper/log/denials.h"
#include "gateway/keeper/workspace/wants.h"

enum stop_cause {
    STOP_NONE,
    STOP_ORDERED, /* through the task's own socket; the rest are a gateway's */
    STOP_ORDERED_AT_GATEWAY,
    STOP_POLICY_NARROWED,
    STOP_POLICY_WITHDRAWN,
    STOP_SHUTDOWN,
    STOP_CAUSE_COUNT,
};

/* Starts as all zeros. */
struct outcome {
    const char *task, *audit; /* NULL until the task has a name, and a log */
    struct limit_set limits;
    struct sandbox_ending ending;
    struct proxy_usage usage;
    uint64_t duration_us;
    struct denials denials;
    struct wants wants;
    struct findings findings;
    struct buffer undelivered;  /* lines about the alerts that did not reach a receiver */
    enum reason stopped_on;     /* the reason of `stop-on` that ended it */
    enum stop_cause stop_cause; /* of any other stop */
    bool was_shown_secret;      /* it could not start, since its workload would have seen one */
    bool has_failed;            /* lychgate itself */
    bool has_sandbox_failed;    /* and the shim's failure is why */
    bool was_dismissed;         /* by a signal, which is the good end of a task with no workload of ours */
    int early_failure_status;   /* in the place of the usual one until the command is ready; or 0 */
    struct error error;
};

/* The first failure is kept, since later ones tend to follow from it. */
void outcome_fail(struct outcome *outcome, const struct error *error);

int outcome_exit_status(const struct outcome *outcome);

/* "exit", "signal", "limit", "stop" or "error". */
const char *outcome_ended_by(const struct outcome *outcome);

/* Appends a line that says why it was stopped, unless that was an order to the task itself. */
void outcome_append_stop(const struct outcome *outcome, struct buffer *out);

/* Emits the members of the result, all but `task`. */
void outcome_emit(const struct outcome *outcome, struct buffer *out);

/* Appends the whole result, as one JSON object. */
void outcome_append_result(const struct outcome *outcome, struct buffer *out);

void outcome_free(struct outcome *outcome);
