/* Parses the one grammar of rules: [METHOD[,METHOD]] [scheme://]host[:port][/path]. */
#pragma once

#include "base/arena.h"
#include "base/host.h"

enum { RULE_MAX_BYTES = 1024 };

enum scheme { SCHEME_HTTPS, SCHEME_HTTP, SCHEME_TCP, SCHEME_PASSTHROUGH, SCHEME_ANY };

/* What a match means. A deny rule is read widely: what it leaves out matches everything. */
enum rule_role { RULE_ALLOW, RULE_DENY, RULE_SCOPE, RULE_FOREIGN };

enum rule_host {
    RULE_HOST_NAME,  /* exactly `name` */
    RULE_HOST_BELOW, /* any name below `name`; if that is empty, any name but localhost */
    RULE_HOST_RANGE, /* the addresses in `range`, which may be a single one */
};

struct rule {
    const char *text;  /* as it was written */
    const char *place; /* "FILE:LINE:COLUMN", or the flag */
    enum rule_role role;
    uint32_t methods; /* a set, as in rules/method.h */
    enum scheme scheme;
    enum rule_host host_kind;
    struct span name;
    struct address_range range;
    uint16_t port;    /* 0 for every port */
    struct span path; /* never empty: a rule with no path has the one that matches all */
    bool is_quiet;
};

struct rule_list {
    struct rule *items;
    size_t count;
};

/* Sets all but `place` and `is_quiet`. What the rule points to is copied into `arena`. */
MUST_USE bool rule_parse(struct span text, enum rule_role role, struct arena *arena, struct rule *out,
                         struct error *error);

/* Whether the rule names neither a method nor a path, so that it can be applied without seeing a request. */
bool rule_is_whole_host(const struct rule *rule);

/* "https", say. */
const char *scheme_name(enum scheme scheme);

/* 0 for tcp, which has none. */
uint16_t scheme_default_port(enum scheme scheme);

/* Whether bytes are relayed unopened. */
static inline bool scheme_is_relayed(enum scheme scheme)
{
    return scheme == SCHEME_TCP || scheme == SCHEME_PASSTHROUGH;
}
