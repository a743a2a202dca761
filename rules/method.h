/* The HTTP methods that a rule can name, as members of a 32-bit set. */
#pragma once

#include "base/buffer.h"

enum {
    METHOD_GET = 1 << 0,
    METHOD_HEAD = 1 << 1,
    METHOD_WS = 1 << 2, /* a WebSocket handshake */
    METHOD_CONNECT = 1 << 3,
    METHOD_TRACE = 1 << 4,
    METHOD_OTHER = 1 << 30, /* matches only a rule that names no method */
    METHODS_ALL = INT32_MAX,
    METHODS_NEVER_FORWARDED = METHOD_CONNECT | METHOD_TRACE,
};

/* Ignores case. An unknown name is METHOD_OTHER. */
uint32_t method_from_name(struct span name);

/* Every method that a server may take a request's method and its override headers for. */
uint32_t methods_of_request(struct span method, const struct span *overrides, size_t override_count, bool is_websocket);

/* Appends "GET,HEAD", say. */
void methods_append(struct buffer *out, uint32_t methods);
