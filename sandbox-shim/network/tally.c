#include "sandbox-shim/network/tally.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>

static bool has_ports(uint8_t protocol)
{
    return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_UDPLITE ||
           protocol == IPPROTO_SCTP || protocol == IPPROTO_DCCP;
}

/* Gives the header's length. */
static size_t parse_ipv4(struct cursor *cursor, uint8_t first_byte, struct sandbox_packet *out)
{
    cursor_bytes(cursor, offsetof(struct iphdr, protocol) - 1);
    out->protocol = (uint8_t)cursor_number(cursor, 1);
    cursor_bytes(cursor, offsetof(struct iphdr, daddr) - offsetof(struct iphdr, check));
    out->destination = address_from_ipv4((uint32_t)cursor_number(cursor, sizeof(struct in_addr)));
    return (first_byte & 0xf) * sizeof(uint32_t);
}

static size_t parse_ipv6(struct cursor *cursor, struct sandbox_packet *out)
{
    cursor_bytes(cursor, offsetof(struct ip6_hdr, ip6_nxt) - 1);
    out->protocol = (uint8_t)cursor_number(cursor, 1);
    cursor_bytes(cursor, offsetof(struct ip6_hdr, ip6_dst) - offsetof(struct ip6_hdr, ip6_hlim));
    for (size_t i = 0; i < sizeof out->destination.bytes; i++)
        out->destination.bytes[i] = (uint8_t)cursor_number(cursor, 1);
    return sizeof(struct ip6_hdr);
}

bool tally_parse(struct span bytes, struct sandbox_packet *out)
{
    *out = (struct sandbox_packet){.count = 1};
    struct cursor cursor = {.rest = bytes};
    uint8_t first_byte = (uint8_t)cursor_number(&cursor, 1);
    size_t header_size = first_byte >> 4 == IPVERSION ? parse_ipv4(&cursor, first_byte, out) : parse_ipv6(&cursor, out);
    /* All of these start with the source port and the destination port. */
    struct cursor ports = {.rest = span_skip(bytes, header_size)};
    if (has_ports(out->protocol)) {
        out->source_port = (uint16_t)cursor_number(&ports, sizeof out->source_port);
        out->port = (uint16_t)cursor_number(&ports, sizeof out->port);
    }
    return !cursor.failed;
}

bool tally_add(struct tally *tally, const struct sandbox_packet *packet)
{
    for (struct sandbox_packet *seen = tally->repeats; seen < tally->repeats + tally->count; seen++) {
        if (seen->protocol == packet->protocol && seen->port == packet->port &&
            address_equal(&seen->destination, &packet->destination)) {
            seen->count++;
            return false;
        }
    }
    if (tally->count == TALLY_MAX_DESTINATIONS) {
        tally->others++;
        return false;
    }
    tally->repeats[tally->count] = *packet;
    tally->repeats[tally->count++].count = 0;
    return true;
}

bool tally_take(struct tally *tally, struct sandbox_packet *out)
{
    while (tally->count) {
        *out = tally->repeats[--tally->count];
        if (out->count)
            return true;
    }
    *out = (struct sandbox_packet){.protocol = IPPROTO_RAW, .count = tally->others};
    tally->others = 0;
    return out->count > 0;
}
