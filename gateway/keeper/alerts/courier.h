/* A copy of the keeper that follows a task's log and takes it to one receiver, so that a slow receiver delays neither
 * the task nor another receiver. */
#pragma once

#include "gateway/keeper/alerts/feed.h"
#include "gateway/keeper/alerts/sink.h"
#include "gateway/keeper/process/child.h"

#define COURIER_DONE UINT64_MAX

struct courier {
    struct child process;
    struct courier_report *report; /* shared with it */
};

struct courier_report {
    uint64_t owed_seq;    /* the records before it have been delivered; or COURIER_DONE */
    struct error failure; /* the last */
    _Atomic uint64_t progress_us;
};

/* It starts with the record `from_seq`, and goes on until the task's last or until it is recalled. */
MUST_USE bool courier_start(struct sink *sink, const struct feed_source *source, uint64_t from_seq, struct courier *out,
                            struct error *error);

/* Whether its process has exited or been killed. */
bool courier_is_gone(const struct courier *courier);

/* Tells it that the log will not grow any more. */
void courier_recall(struct courier *courier);

/* Whether a recalled courier has finished, or has delivered nothing for `patience_us`. */
bool courier_is_over(const struct courier *courier, uint64_t recalled_us, uint64_t patience_us);

/* Waits until then, and ends it. */
struct courier_report courier_finish(struct courier *courier, uint64_t recalled_us, uint64_t patience_us);
