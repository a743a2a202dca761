/* IP addresses and ranges, as values. */
#pragma once

#include <netinet/in.h>

#include "base/span.h"

/* IPv4 is held in its mapped form, so ::ffff:192.0.2.1 and 192.0.2.1 are one value. */
struct address {
    uint8_t bytes[16];
};

struct address_range {
    struct address first;
    unsigned prefix_bits; /* of all 128, so an IPv4 /24 has 120 */
};

/* An address and a port, as the socket calls take them. */
union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

enum { ADDRESS_TEXT_BYTES = INET6_ADDRSTRLEN };

/* Accepts four plain decimal numbers, or IPv6 without brackets or a zone. */
MUST_USE bool address_parse(struct span text, struct address *out);

/* Writes the canonical form into `text`, with a NUL after it, and returns a view of that. */
struct span address_format(const struct address *address, char text[static ADDRESS_TEXT_BYTES]);

/* The 4 or 16 bytes that go on the wire. */
struct span address_view(const struct address *address);

bool address_equal(const struct address *a, const struct address *b);
bool address_is_ipv4(const struct address *address);
bool address_is_loopback(const struct address *address);

/* The numbers are in host byte order. */
struct address address_from_ipv4(uint32_t number);
uint32_t address_to_ipv4(const struct address *address);

/* Accepts "ADDRESS/BITS" with no bit set past the prefix, or a lone address. */
MUST_USE bool address_range_parse(struct span text, struct address_range *out);
bool address_range_contains(const struct address_range *range, const struct address *address);

union endpoint endpoint_make(const struct address *address, uint16_t port);
socklen_t endpoint_size(const union endpoint *endpoint);
struct address endpoint_address(const union endpoint *endpoint);
uint16_t endpoint_port(const union endpoint *endpoint);
