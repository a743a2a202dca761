/* How servers are reached, by the proxy and by the keeper alike. */
#pragma once

#include "base/host.h"

struct pinned_host {
    struct host host;
    struct address *addresses; /* at least one */
    size_t address_count;
};

/* Where names lead, as the policy has it. */
struct upstream_names {
    union endpoint *dns; /* none means the host's resolvers and hosts file */
    size_t dns_count;
    struct pinned_host *hosts;
    size_t host_count;
    struct address_range *private_ranges;
    size_t private_range_count;
};

/* What the keeper has gathered from the host. */
struct upstream_access {
    struct span extra_roots; /* the files of `upstream.ca`, as one PEM text */
    struct span proxy;       /* the corporate proxy's URL, with any password in it; empty for none */
    struct span no_proxy;    /* the hosts that bypass it, as NO_PROXY lists them */
};
