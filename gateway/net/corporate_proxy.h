/* The settings of a forward proxy that stands between this machine and the internet. */
#pragma once

#include "base/arena.h"
#include "base/host.h"

struct corporate_proxy {
    struct host host;
    uint16_t port;
    struct span authorization; /* the value of `Proxy-Authorization`; empty for none */
    struct span bypass;        /* as NO_PROXY lists them */
};

/* Accepts "[http://][USER:PASSWORD@]HOST[:PORT][/]". An error never quotes the password. */
MUST_USE bool corporate_proxy_parse(struct span url, struct span bypass, struct arena *arena,
                                    struct corporate_proxy *out, struct error *error);

/* Whether the host is reached directly: it is this machine's loopback, or NO_PROXY names it. An entry there is "*", a
 * range, or a host with or without a port; a name covers those below it, whether or not "." or "*." leads it. */
bool corporate_proxy_is_bypassed(const struct corporate_proxy *proxy, const struct host *host, uint16_t port);
