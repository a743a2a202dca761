/* Keeps a credential's earlier secrets among the patterns too, since a server may echo one that still works. */
#pragma once

#include "gateway/credentials/scrub.h"
#include "rules/policy.h"

/* At least so many of each credential's latest secrets are scrubbed, and at most twice as many. */
enum { SCRUB_HISTORY_KEPT = 16 };

/* Start from all zeros, with `patterns` set. */
struct scrub_history {
    struct scrub_patterns *patterns;
    struct secret_list {
        struct secret **items; /* the oldest first */
        size_t count;
    } lists[POLICY_MAX_CREDENTIALS];
};

/* One that is there already becomes the latest. */
void scrub_history_add(struct scrub_history *history, size_t credential, struct span secret);

/* Each of its parts, and one more spelling of a session token. */
void scrub_history_add_lease(struct scrub_history *history, size_t credential, const struct lease *lease);

/* The patterns too. */
void scrub_history_free(struct scrub_history *history);
