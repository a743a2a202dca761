/* Drafts the policy that meets a set of needs. */
#pragma once

#include "gateway/cli/learn/needs.h"

struct draft_line {
    const char *text;
    enum fate fate;         /* the worst of the needs that it meets */
    const char *credential; /* that those carried, or NULL */
};

enum draft_part { DRAFT_USE, DRAFT_ALLOW, DRAFT_ASK, DRAFT_DENY, DRAFT_PARTS };

/* Each part's key in a policy, which is also its flag. */
extern const char *const draft_keys[DRAFT_PARTS];

/* Lives in the needs' arena. */
struct draft {
    struct draft_lines {
        struct draft_line *items;
        size_t count;
    } parts[DRAFT_PARTS];
};

/* The draft is loaded and tried on every need, and those that it does not meet are added to the left out. */
MUST_USE bool draft_make(struct needs *needs, struct draft *out, struct error *error);
