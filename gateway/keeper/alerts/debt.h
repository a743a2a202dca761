/* Notes what a task's receivers are still owed, in a file of the user's state folder, which no task can reach. The note
 * holds the policy too: a log could be anyone's, and so has no say in where alerts go or which command runs. */
#pragma once

#include "base/chain.h"
#include "base/parcel.h"
#include "gateway/keeper/paths/view.h"
#include "rules/receiver.h"

struct debt {
    struct policy_input input;
    uint64_t owed_seqs[POLICY_MAX_RECEIVERS]; /* as in `struct courier_report` */
};

/* In each of these, `chain` is the task's just past its first record. */
MUST_USE bool debt_write(const struct view *view, const struct chain *chain, const struct debt *debt);
void debt_clear(const struct view *view, const struct chain *chain);

/* False if there is no note. `out` points into `storage`, which starts empty, and into the view's arena. */
MUST_USE bool debt_read(const struct view *view, const struct chain *chain, struct parcel *storage, struct debt *out);
