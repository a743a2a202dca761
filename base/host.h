/* The one parser of host names, for DNS questions, SNI, `Host` headers and rules alike. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "base/error.h"

enum { HOST_MAX_BYTES = 253 };

/* A name or an address, in one spelling: lower case, with no final dot and no brackets. */
struct host {
    char text[HOST_MAX_BYTES + 1]; /* NUL-terminated */
    uint8_t len;
    bool is_address;
    struct address address; /* if `is_address` */
};

/* Accepts an ASCII name, an IPv4 address, or an IPv6 address with or without brackets. Odd bytes are refused, not
 * repaired, and so are names that some resolvers read as a number ("0x7f.1", "2130706433"). */
MUST_USE bool host_parse(struct span text, struct host *out, struct error *error);

/* Accepts "host" or "host:port", with IPv6 in brackets. `port` is 0 where none is given. */
MUST_USE bool host_parse_authority(struct span text, struct host *out, uint16_t *port, struct error *error);

struct host host_from_address(const struct address *address);

static inline struct span host_view(const struct host *host)
{
    return (struct span){host->text, host->len};
}

bool host_equal(const struct host *a, const struct host *b);
bool host_is_localhost(const struct host *host);

/* Whether it is localhost or a loopback address. */
bool host_is_loopback(const struct host *host);

/* Appends "host:port", with IPv6 in brackets, and without the port if that is 0. */
void host_append_authority(struct buffer *out, const struct host *host, uint16_t port);
