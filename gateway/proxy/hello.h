/* Reads the server name from a TLS ClientHello (RFC 8446 and 6066) without answering it. */
#pragma once

#include "base/host.h"

enum { HELLO_MAX_BYTES = 32 * 1024 };

enum hello_status { HELLO_MORE, HELLO_NAMED, HELLO_UNNAMED, HELLO_MALFORMED, HELLO_TOO_LARGE };

/* Whether a connection's first bytes, at least one, are those of a TLS handshake. */
bool hello_sniff(struct span start);

/* `records` is all that the client has sent. The hello may be split over any number of them. */
MUST_USE enum hello_status hello_read(struct span records, struct host *name);
