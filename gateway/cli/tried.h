/* Turns a log's records back into the questions that a policy was asked. */
#pragma once

#include "gateway/audit/record.h"
#include "rules/question.h"

enum fate {
    FATE_ALLOWED,
    FATE_OBSERVED,
    FATE_NOT_ALLOWED, /* for want of a rule */
    FATE_DENY_RULE,
    FATE_REFUSED, /* for what the log does not hold, or for what no rule would lift */
};

/* A request, or a connection that was or would be relayed. Do not copy it. */
struct tried {
    struct question question; /* points into the record */
    enum fate fate;
};

/* False for a record that is neither, and for one whose path is masked. */
MUST_USE bool tried_read(struct record *record, struct tried *out);

/* Conditions are taken as met, since neither a query nor a body is on record. */
MUST_USE struct verdict tried_judge(const struct policy *policy, const struct rule_request *request);
