/* Files a policy's rules by host and port, so that finding those for a request takes a few hash lookups. */
#pragma once

#include "rules/path_trie.h"

/* The rules for one set of hosts. */
struct site {
    const struct rule *allowing; /* the most specific allow rule, scope or ask rule, on any port */
    uint64_t credentials;        /* whose scopes name it */
};

/* The rules for one port of a site. Port 0 has the deny rules that name no port. */
struct door {
    struct path_node narrow_paths, denied_paths;
    struct path_node termed_paths, widely_termed_paths; /* of the rules with terms that do not deny */
    const struct rule *allowing[SCHEME_ANY];            /* the most specific allow rule or scope */
    const struct rule *closing[SCHEME_ANY + 1];         /* the most specific deny rule with no method and no path */
    const struct rule *asking, *asking_all; /* the most specific ask rule, and one that would take in relayed bytes */
    uint64_t credentials;                   /* instead of the site's, on loopback: each port is another service */
    bool has_denials, has_terms;
};

/* A name has at most 127 labels, and an address 129 prefixes. */
struct site_list {
    const struct site *items[129];
    size_t count;
};

/* All zeros is an empty index. */
struct rule_index {
    struct tree tree;
    char roots[HOST_SET_RANGE + 1]; /* only their addresses matter */
    bool has_prefix_bits[129];
};

/* `rule` must outlive the index. `credential` is the index of the one whose rule it is, or else 0. */
void rule_index_add(struct rule_index *index, const struct rule *rule, size_t credential);

/* Finds the sites that include all of `hosts`. */
void rule_index_find_sites(const struct rule_index *index, const struct host_set *hosts, struct site_list *out);

/* Only the site of exactly these hosts, or NULL. */
const struct site *rule_index_find_site(const struct rule_index *index, const struct host_set *hosts);

/* NULL if no rule of the site names the port. */
const struct door *rule_index_find_door(const struct rule_index *index, const struct site *site, uint16_t port);

/* Fails if `rule` needs to see requests on a host and port that another relays unopened, or the other way round.
 * Asked of every rule, this finds every such pair. */
MUST_USE bool rule_index_check_relays(const struct rule_index *index, const struct rule *rule, struct error *error);
