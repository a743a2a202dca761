/* Collects what logs tried, as the needs that a policy has to meet. */
#pragma once

#include "base/map.h"
#include "gateway/audit/reader.h"
#include "gateway/cli/tried.h"

/* Stands for all the attempts that differ from it only by ids. */
struct need {
    struct rule_request request;
    struct span subject;    /* "GET https://example.com/a", printable */
    struct span origin;     /* the rule for its whole host and port */
    struct span path;       /* as a rule's, with ids folded */
    const char *credential; /* the names of those that it carried, or NULL */
    struct span rule;       /* that allowed it, if it carried any */
    enum fate fate;         /* the worst, up to FATE_NOT_ALLOWED */
    bool is_met;
};

struct need_list {
    struct need **items;
    size_t count;
};

/* Starts as all zeros. */
struct needs {
    struct need_list list;
    struct string_list deny_rules; /* that refused something */
    struct string_list ask_rules;  /* that held something */
    struct string_list left_out;   /* a printable line for each of the first attempts that get no rule */
    uint64_t left_out_count;
    struct map by_key;
    struct arena arena;
};

/* Reads to the end. Fails past 100,000 needs. */
MUST_USE bool needs_read(struct needs *needs, struct audit_reader *reader, struct error *error);

void needs_leave_out(struct needs *needs, struct span subject, struct span reason);

void needs_free(struct needs *needs);
