/* Reads from a task's log what one receiver is to hear. The log is the only queue, so nothing is ever dropped. */
#pragma once

#include "gateway/audit/follower.h"
#include "gateway/keeper/alerts/alert.h"

/* Which task, and where. */
struct feed_source {
    const char *log;
    off_t offset;       /* at or before its `task.start` */
    struct chain chain; /* past that record, whose hash names the task for good */
};

struct feed {
    const struct feed_source *source;
    const struct receiver *receiver;
    uint64_t from_seq;
    struct audit_follower follower;
    json_t *start;
    bool has_given_start, has_ended;
    bool is_drained; /* the last call of `feed_next` found nothing */
};

/* Goes on through a log, from `*offset`, to the next `task.start`. Gives that record, to be released, and the chain
 * past it; or NULL at the end. `*offset` is left just after it. */
json_t *feed_find_start(int fd, off_t *offset, struct chain *chain);

/* Records before `from_seq` are passed over. `out` needs closing also after a failure. */
MUST_USE bool feed_open(const struct feed_source *source, const struct receiver *receiver, uint64_t from_seq,
                        struct feed *out, struct error *error);

/* The next record for the receiver, to be released; NULL if there is none yet. */
json_t *feed_next(struct feed *feed);

/* Makes an alert of the record that `feed_next` has just given. */
void feed_complete(const struct feed *feed, json_t *record);

void feed_close(struct feed *feed);
