/* Reads one task's records from a growing log by following their hash chain, which passes over torn lines and over
 * the records of other tasks, even those of the same name. */
#pragma once

#include "base/buffer.h"
#include "base/chain.h"

struct audit_follower {
    int fd;
    struct chain chain; /* past the last record that was given */
    struct span event;  /* of that record */
    struct buffer opening, closing, unread;
};

/* Looks for the record that continues `chain`, from where `fd` stands. `fd` stays the caller's. */
struct audit_follower audit_follower_new(int fd, const char *task, const struct chain *chain);

/* Gives the next record without its newline, valid until the next call; false when there is none yet. */
MUST_USE bool audit_follower_next(struct audit_follower *follower, struct span *record);

void audit_follower_free(struct audit_follower *follower);
