#include "base/address.h"

#include <arpa/inet.h>

enum { IPV4_OFFSET = 12 };

bool address_parse(struct span text, struct address *out)
{
    char string[ADDRESS_TEXT_BYTES] = {0};
    if (text.len == 0 || text.len >= sizeof string || span_has_byte(text, '\0'))
        return false;
    memcpy(string, text.ptr, text.len);
    struct in_addr v4;
    if (inet_pton(AF_INET, string, &v4) != 1)
        return inet_pton(AF_INET6, string, out->bytes) == 1;
    *out = address_from_ipv4(ntohl(v4.s_addr));
    return true;
}

struct span address_format(const struct address *address, char text[static ADDRESS_TEXT_BYTES])
{
    if (address_is_ipv4(address))
        return span_view_string(inet_ntop(AF_INET, address->bytes + IPV4_OFFSET, text, ADDRESS_TEXT_BYTES));
    return span_view_string(inet_ntop(AF_INET6, address->bytes, text, ADDRESS_TEXT_BYTES));
}

struct span address_view(const struct address *address)
{
    size_t size = address_is_ipv4(address) ? sizeof(struct in_addr) : sizeof address->bytes;
    return (struct span){(const char *)address->bytes + sizeof address->bytes - size, size};
}

bool address_equal(const struct address *a, const struct address *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool address_is_ipv4(const struct address *address)
{
    return memcmp(address->bytes, address_from_ipv4(0).bytes, IPV4_OFFSET) == 0;
}

bool address_is_loopback(const struct address *address)
{
    if (address_is_ipv4(address))
        return address->bytes[IPV4_OFFSET] == 127;
    return address_equal(address, &(struct address){.bytes[15] = 1});
}

struct address address_from_ipv4(uint32_t number)
{
    return (struct address){{[10] = 0xff, 0xff, number >> 24, number >> 16, number >> 8, number}};
}

uint32_t address_to_ipv4(const struct address *address)
{
    uint32_t number;
    memcpy(&number, address->bytes + IPV4_OFFSET, sizeof number);
    return ntohl(number);
}

static struct address keep_prefix(struct address address, unsigned bits)
{
    for (unsigned i = bits / 8; i < sizeof address.bytes; i++)
        address.bytes[i] &= i == bits / 8 ? 0xff00 >> bits % 8 : 0;
    return address;
}

bool address_range_parse(struct span text, struct address_range *out)
{
    struct span address, prefix;
    bool has_prefix = span_split(text, '/', &address, &prefix);
    uint64_t width = span_has_byte(address, ':') ? 128 : 32, bits = width;
    if (!address_parse(address, &out->first) || (has_prefix && !span_parse_number(prefix, width, &bits)))
        return false;
    out->prefix_bits = 128 - width + bits;
    return address_range_contains(out, &out->first);
}

bool address_range_contains(const struct address_range *range, const struct address *address)
{
    struct address prefix = keep_prefix(*address, range->prefix_bits);
    return address_equal(&prefix, &range->first);
}

union endpoint endpoint_make(const struct address *address, uint16_t port)
{
    union endpoint endpoint = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (address_is_ipv4(address))
        endpoint.v4 = (struct sockaddr_in){
            .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(address_to_ipv4(address))};
    else
        memcpy(&endpoint.v6.sin6_addr, address->bytes, sizeof address->bytes);
    return endpoint;
}

socklen_t endpoint_size(const union endpoint *endpoint)
{
    return endpoint->any.sa_family == AF_INET ? sizeof endpoint->v4 : sizeof endpoint->v6;
}

struct address endpoint_address(const union endpoint *endpoint)
{
    if (endpoint->any.sa_family == AF_INET)
        return address_from_ipv4(ntohl(endpoint->v4.sin_addr.s_addr));
    struct address address;
    memcpy(address.bytes, &endpoint->v6.sin6_addr, sizeof address.bytes);
    return address;
}

uint16_t endpoint_port(const union endpoint *endpoint)
{
    return ntohs(endpoint->any.sa_family == AF_INET ? endpoint->v4.sin_port : endpoint->v6.sin6_port);
}
