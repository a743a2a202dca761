/* Holds a request's body to the conditions of the rules that match it. What cannot be read is refused. */
#pragma once

#include "gateway/inspect/git.h"
#include "rules/matches.h"

enum inspect_status {
    INSPECT_MET,
    INSPECT_UNMET,
    INSPECT_MORE, /* ask again when more of the body has come */
    INSPECT_IDS,  /* ask again when `ids` have their answer */
};

/* Set the first three members, and zero the rest. What it gives lives in the arena. */
struct inspection {
    const struct http_head *head;
    const struct rule_matches *matches;
    struct arena *arena;

    struct span tools;        /* the MCP tools that are called */
    const struct rule *unmet; /* the rule and its condition, after INSPECT_UNMET */
    enum condition_kind kind;
    struct git_push push; /* after INSPECT_UNMET, if the request is a push */
    struct github_ids ids;
    size_t examined_bytes;
};

/* `body` is all that has come so far, as it came. It is never asked to grow past INSPECT_MAX_BYTES. */
MUST_USE enum inspect_status inspect(struct inspection *inspection, struct span body, bool is_whole,
                                     struct error *error);

/* Model APIs take requests of 32 MB. */
enum { INSPECT_MAX_BYTES = 40 << 20 };
