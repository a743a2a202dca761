/* Finds where each request at the door wants to go, and sets it on the path of all requests. */
#pragma once

#include "gateway/proxy/door.h"

/* Whether the request shows the token. `head` may be partly read. */
MUST_USE bool door_requests_admits(const struct door *door, const struct http_head *head);

/* Whether it is a CONNECT with no body. */
bool door_requests_is_bare_connect(const struct http_head *head);

/* Whether it is a sound CONNECT, and to where. Any other is for `door_requests_serve` to refuse. */
MUST_USE bool door_requests_find_tunnel(const struct door *door, const struct http_head *head, struct host *host,
                                        uint16_t *port);

/* Whether that is the door itself, as where a client sends a base URL through its proxy. */
bool door_requests_is_own(const struct door *door, const struct host *host, uint16_t port);

/* Takes a stream whose first request is admitted and unread. Each later one must show the token too. */
void door_requests_serve(struct door *door, struct stream *stream, bool is_http2);
