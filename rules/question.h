/* Reads "[METHOD] URL", the form in which people ask what a policy would do, and answers it. */
#pragma once

#include "rules/decide.h"

/* `request` points into the struct itself, so do not copy it. */
struct question {
    struct host host;
    struct rule_request request;
};

/* The method defaults to GET and the scheme to https. WS, ws:// and wss:// ask about a WebSocket handshake. The result
 * points into `arena`. */
MUST_USE bool question_parse(struct span text, struct arena *arena, struct question *out, struct error *error);

/* The verdict that a client would get, its connection included. Conditions on the body are taken as met. `matches` gets
 * the rules whose terms bear on it, and if one of those refuses it, `unmet` gets a cause. */
MUST_USE struct verdict question_explain(const struct policy *policy, const struct question *question,
                                         struct arena *arena, struct rule_matches *matches, struct error *unmet);
