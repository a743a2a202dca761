/* Parses the URL of a service that lychgate itself sends secrets to. */
#pragma once

#include "rules/rule.h"

struct service_url {
    const char *text; /* as it was written; NULL where no URL is given */
    struct host host;
    uint16_t port;
    bool is_tls;
    struct span authority, target; /* as a request carries them */
};

/* Accepts https://, and http:// for this host's loopback. The texts are copied into `arena`. No error quotes the URL.
 */
MUST_USE bool service_url_parse(struct span text, struct arena *arena, struct service_url *out, struct error *error);

/* Also accepts http:// for other hosts, for a service that is sent no secret. */
MUST_USE bool service_url_parse_any(struct span text, struct arena *arena, struct service_url *out,
                                    struct error *error);
