/* What the long form adds to a rule: conditions that a request must meet, and limits on how much may pass. */
#pragma once

#include "base/units.h"
#include "rules/pattern.h"

/* The query is the one kind that is not about the body. */
enum condition_kind {
    CONDITION_QUERY,
    CONDITION_GIT,
    CONDITION_MCP,
    CONDITION_GRAPHQL,
    CONDITION_JSON,
    CONDITION_KINDS
};

enum { CONDITION_MAX_FIELDS = 64, CONDITION_MAX_STEPS = 16 };

struct field_step {
    struct span name;
    bool is_list; /* "[]" follows the name */
};

/* What a query parameter or a JSON field may hold. */
struct field_condition {
    struct span name;         /* as it was written */
    struct field_step *steps; /* of a JSON field's path */
    size_t step_count;
    struct patterns values; /* none for `absent` */
    bool may_be_absent;
};

struct field_conditions {
    struct field_condition *items;
    size_t count;
};

struct git_condition {
    struct patterns refs, options;
    bool may_delete;
};

struct mcp_condition {
    struct patterns tools;
};

struct graphql_condition {
    struct patterns operations, fields;
    struct span repository; /* "OWNER/REPO" on GitHub, or empty */
};

enum budget_kind { BUDGET_REQUESTS, BUDGET_UPLOAD, BUDGET_DOWNLOAD, BUDGET_TOKENS, BUDGET_CONCURRENT, BUDGET_KINDS };

/* 0 is no limit. */
struct budget {
    uint64_t most[BUDGET_KINDS];
};

/* Tasks can share the kinds below this one. Their amounts must be exact in a double, as Redis's scripts need. */
#define SHARED_KINDS BUDGET_CONCURRENT
#define SHARED_MAX_AMOUNT (UINT64_C(1) << 51)

enum budget_period { PERIOD_NONE, PERIOD_HOUR, PERIOD_DAY, PERIOD_WEEK, PERIOD_MONTH, PERIOD_COUNT };

/* Limits that hold over all tasks. */
struct shared_limits {
    struct rate rate;
    struct budget budget;
    enum budget_period period; /* of the calendar, in UTC, with each of which the budget starts anew */
};

struct terms {
    /* Each condition on one line, as in "git: {push: [refs/heads/x]}". NULL for a kind that the rule does not have. */
    const char *conditions[CONDITION_KINDS];
    struct field_conditions query, json;
    struct git_condition git;
    struct mcp_condition mcp;
    struct graphql_condition graphql;

    struct rate rate;
    struct budget budget;

    const char *text; /* all of the above on one line */
    size_t index;     /* of its counters, for whoever keeps those to set */
};

/* Its key: "upload", say. */
const char *budget_kind_name(enum budget_kind kind);

/* "day", say. NULL for PERIOD_NONE. */
const char *budget_period_name(enum budget_period period);

/* Accepts NULL. */
static inline const char *terms_text(const struct terms *terms)
{
    return terms ? terms->text : "";
}

static inline bool terms_need_body(const struct terms *terms)
{
    for (enum condition_kind kind = CONDITION_QUERY + 1; kind < CONDITION_KINDS; kind++)
        if (terms->conditions[kind])
            return true;
    return false;
}
