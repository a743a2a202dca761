/* Parses the one grammar of rules: [METHOD[,METHOD]] [scheme://]host[:port][/path]. */
#pragma once

#include "base/arena.h"
#include "base/host.h"
#include "rules/terms.h"

enum { RULE_MAX_BYTES = 1024 };

enum scheme { SCHEME_HTTPS, SCHEME_HTTP, SCHEME_TCP, SCHEME_PASSTHROUGH, SCHEME_ANY };

/* What a match means. A deny rule is read widely: what it leaves out matches everything. */
enum rule_role { RULE_ALLOW, RULE_DENY, RULE_SCOPE, RULE_FOREIGN, RULE_GUARD };

enum host_set_kind {
    HOST_SET_NAME,  /* exactly `name` */
    HOST_SET_BELOW, /* any name below `name`; if that is empty, any name but localhost */
    HOST_SET_RANGE, /* the addresses in `range`, which may be a single one */
};

struct host_set {
    enum host_set_kind kind;
    struct span name;
    struct address_range range;
};

struct rule {
    const char *text;  /* as it was written */
    const char *place; /* "FILE:LINE:COLUMN", or the flag */
    enum rule_role role;
    uint32_t methods; /* a set, as in rules/method.h */
    enum scheme scheme;
    struct host_set hosts;
    uint16_t port;    /* 0 for every port */
    struct span path; /* never empty: a rule with no path has the one that matches all */
    bool is_quiet, masks_path;
    bool asks;           /* a deny rule from `ask`, which a person can lift for one request */
    struct terms *terms; /* NULL for a plain rule */
};

struct rule_list {
    struct rule *items;
    size_t count;
};

/* Sets what the text says, and leaves `place` and the long form's members alone. What the rule points to is copied into
 * `arena`. */
MUST_USE bool rule_parse(struct span text, enum rule_role role, struct arena *arena, struct rule *out,
                         struct error *error);

/* Whether the rule names no method, path or query, so that it can be applied without seeing a request. */
bool rule_is_whole_host(const struct rule *rule);

/* A total order, so that the place of a rule in its file never matters: by host, then path, method, port and scheme.
 * Either may be NULL. */
const struct rule *rule_more_specific(const struct rule *a, const struct rule *b);

/* Points into `host`. */
struct host_set host_set_view(const struct host *host);

bool host_set_is_localhost(const struct host_set *hosts);

/* Whether it is localhost, or loopback addresses only. */
bool host_set_is_loopback(const struct host_set *hosts);

/* As `host_parse_authority`, but a Unicode name gives its A-label. */
MUST_USE bool rule_parse_authority(struct span text, struct host *out, uint16_t *port, struct error *error);

/* Gives a path as clients send it, with the bytes beyond ASCII percent-encoded. */
struct span rule_encode_path(struct span path, struct arena *arena);

/* Ignores case. SCHEME_ANY if there is no such scheme. */
enum scheme scheme_from_name(struct span name);

/* "https", say. */
const char *scheme_name(enum scheme scheme);

/* 0 for tcp, which has none. */
uint16_t scheme_default_port(enum scheme scheme);

/* Whether bytes are relayed unopened. */
static inline bool scheme_is_relayed(enum scheme scheme)
{
    return scheme == SCHEME_TCP || scheme == SCHEME_PASSTHROUGH;
}
