/* Turns a request for $LYCHGATE_URL/[http://]HOST[:PORT]/PATH into one for that host, and keeps the response's
 * references under the same base. No sockets. */
#pragma once

#include "base/host.h"
#include "gateway/http/message.h"

struct base_url {
    struct span root;   /* $LYCHGATE_URL, as the client spelled it */
    struct span site;   /* what stands between that and the server's own path */
    struct span folder; /* that path, up to its last slash */
    bool is_tls;
    struct host host;
    uint16_t port;
    bool is_foreign; /* a redirect from another origin led here */
};

/* `rest` is the part of the head's target that follows `root`. On failure the head is untouched. */
MUST_USE bool base_url_enter(struct span root, struct span rest, struct http_head *request, struct arena *arena,
                             struct base_url *out, struct error *error);

/* Points `Location` back under the root, and ties cookies to the site. */
void base_url_adapt_response(const struct base_url *base, struct http_fields *fields, struct arena *arena);
