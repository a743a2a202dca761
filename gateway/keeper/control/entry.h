/* A running task, as the control API knows it. */
#pragma once

#include "gateway/keeper/control/call.h"
#include "gateway/keeper/task.h"

/* Its owner sets the members before `counters`, and zeros the rest. */
struct entry {
    struct task *task;
    const struct task_order *order;
    const struct outcome *outcome;
    const char *id;     /* no other entry's */
    const char *policy; /* may be NULL */

    /* Only a gateway's tasks have these. */
    const char *owner;   /* its client's key */
    uint64_t expires_us; /* on the steady clock; 0 for never */

    struct counters *counters;
    struct call **stoppers; /* that wait for its end */
    size_t stopper_count;
    struct arena arena;
    TAILQ_ENTRY(entry) in_roster;
};

TAILQ_HEAD(roster, entry);

bool entry_is_seen_by(const struct entry *entry, const struct api_client *client);

/* Among those that the client sees, by its id, or else by a name that only one of them has. */
struct entry *entry_find(const struct roster *roster, const struct api_client *client, struct span id);

/* Emits the members that describe it. */
void entry_emit(const struct entry *entry, struct buffer *out);

/* Answers with those. */
void entry_answer(const struct entry *entry, struct call *call);
