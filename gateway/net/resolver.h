/* Looks up names as absolute ones, for IPv4 and IPv6 at once, and remembers each answer for its TTL. */
#pragma once

#include <sys/queue.h>

#include "base/host.h"
#include "gateway/net/loop.h"

#define RESOLVER_HOSTS_FILE "/etc/hosts"

enum { ADDRESS_LIST_MAX = 16 };

struct address_list {
    struct address items[ADDRESS_LIST_MAX];
    size_t count;
};

struct resolver;

/* With no `servers` it uses the host's, and reads RESOLVER_HOSTS_FILE as it goes. It opens no other file later. */
MUST_USE bool resolver_new(struct loop *loop, const union endpoint *servers, size_t server_count, struct resolver **out,
                           struct error *error);

/* The caller's part of a lookup. Start from all zeros but for `done`. */
struct lookup {
    /* Comes from the loop. With no addresses, `cause` says why. If one family's answer is late, it comes first with
     * the other's alone and `is_waiting` still set, and then once more with all. */
    void (*done)(struct lookup *lookup, const struct address_list *addresses, const char *cause);
    LIST_ENTRY(lookup) in_name;
    bool is_waiting, has_heard_some;
};

void resolver_find(struct resolver *resolver, const struct host *host, struct lookup *lookup);

/* Harmless if the lookup is over, or never began. */
void lookup_cancel(struct lookup *lookup);
