/* Follows the hash chain of every task in a log, and says where each one breaks. Its memory grows with the number of
 * tasks, and not with their records. */
#pragma once

#include "base/chain.h"
#include "base/map.h"
#include "gateway/audit/reader.h"

enum { HASH_DIGITS = 2 * CHAIN_HASH_BYTES, VERIFIER_MAX_FAULTS = 100 };

struct hash_text {
    char digits[HASH_DIGITS + 1];
};

struct fault {
    uint64_t line;
    const char *kind; /* "altered", "missing", "reordered", "damaged", "no-end" or "rewritten" */
    const char *text; /* a sentence that follows the line's number; it holds nothing from the log */
};

/* One run of a task. Runs that share a name are told apart by their chains. */
struct verified_task {
    struct span name;
    size_t index; /* in `tasks` */
    uint64_t record_count, last_line, next_seq;
    struct hash_text last_hash;
    bool has_ended;
    struct fault *fault; /* the first; what follows one proves nothing */

    /* A later record whose `prev` is `clue` shows that the fault was `revised` instead. */
    struct hash_text clue;
    struct fault revised;
    struct verified_task *next_open; /* of the same name */
};

/* Starts as all zeros. */
struct verifier {
    struct verified_task **tasks;
    size_t task_count;
    struct fault **faults; /* the first ones found; in the order of their lines once finished */
    size_t fault_count;
    uint64_t record_count;
    const char *wanted_hash; /* set by the caller: NULL, or one that a line must have. NULL again once one has. */
    struct map open_by_name;
    struct buffer scratch;
    struct arena arena;
};

/* Takes the reader's last line, and gives the task of its record, or NULL if it has none. */
const struct verified_task *verifier_add(struct verifier *verifier, struct audit_reader *reader);

/* Adds the faults that only the end of the log shows. */
void verifier_finish(struct verifier *verifier, const struct audit_reader *reader);

void verifier_free(struct verifier *verifier);
