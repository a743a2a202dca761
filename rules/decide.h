/* Judges names, connections and requests by a policy, at a cost that does not grow with the number of its rules. */
#pragma once

#include "base/reason.h"
#include "rules/matches.h"
#include "rules/policy.h"

/* With SCHEME_TCP or SCHEME_PASSTHROUGH it is a bare connection, and only `host` and `port` are read. */
struct rule_request {
    enum scheme scheme;
    const struct host *host;
    uint16_t port;
    struct span method;
    const struct span *overrides; /* the value of each method-override header */
    size_t override_count;
    struct span target; /* "/path?query" or "*", as it came */
    bool is_websocket;
};

struct verdict {
    enum reason reason; /* REASON_NONE allows, and REASON_NOT_APPROVED does once a person has approved */
    const char *rule;   /* the text of the most specific rule that allowed or denied, or NULL; the policy owns it */
    bool is_quiet;
    bool may_have_terms; /* an allowed request has yet to pass `decide_terms` */

    /* Sets of credentials, by index in the policy. They are filled in for a denied request too. */
    uint64_t in_scope;       /* whose scope covers the request */
    uint64_t on_host;        /* whose scope names the host */
    uint64_t foreign_exempt; /* whose `foreign:` covers the request */
};

/* CONNECT and TRACE are never allowed. A plain path allocates nothing, unless it fits a segment with two stars. */
MUST_USE struct verdict decide_request(const struct policy *policy, const struct rule_request *request);

/* The rules whose conditions and limits bear on a request or a relayed connection. */
struct rule_matches decide_matches(const struct policy *policy, const struct rule_request *request,
                                   struct arena *arena);

/* Finds those rules for an allowed request, and checks what its head can show:
 * the query, and that no WebSocket hides what should be read. If that fails, it makes `verdict` a denial
 * and says why. */
MUST_USE bool decide_terms(const struct policy *policy, const struct rule_request *request, struct arena *arena,
                           struct verdict *verdict, struct rule_matches *matches, struct error *error);

enum treatment {
    TREATMENT_DENY,        /* no request on it can be allowed */
    TREATMENT_OPEN,        /* speak HTTP or HTTPS, and judge each request */
    TREATMENT_TCP,         /* relay the bytes */
    TREATMENT_PASSTHROUGH, /* check the SNI, then relay the bytes */
};

/* Whether a client that speaks `scheme` gets through without its requests being seen. */
static inline bool treatment_relays(enum treatment treatment, enum scheme scheme)
{
    return treatment == TREATMENT_TCP || (treatment == TREATMENT_PASSTHROUGH && scheme == SCHEME_HTTPS);
}

/* How to treat a TCP connection before any of its bytes are seen. `verdict` gets the reason and the rule. */
MUST_USE enum treatment decide_connection(const struct policy *policy, const struct host *host, uint16_t port,
                                          struct verdict *verdict);

/* Whether a connection to the host, on some port, could be allowed. */
MUST_USE struct verdict decide_name(const struct policy *policy, const struct host *host);

/* Whether the mode lets HTTP through to the host and port where no rule does. As with `*`, that takes in no address
 * and not localhost, since those are dialled unchecked, unless a rule has opened that port already. */
MUST_USE bool decide_is_observed(const struct policy *policy, const struct host *host, uint16_t port);

/* Whether an allow rule or a scope spells the host without a wildcard. An address may be spelled as part of a range. */
MUST_USE bool decide_is_spelled(const struct policy *policy, const struct host *host);

/* Appends the narrowest sensible rule that matches the request, or returns false if no rule could allow it. With no
 * method and no target, that is the rule for the whole host. */
MUST_USE bool decide_suggest(const struct rule_request *request, struct buffer *out);
