/* Refused packets: reading their headers, and counting floods. */
#include "sandbox-shim/network/tally.h"
#include "tests/unit/unit.h"

#define IPV4(first_byte, protocol) first_byte "\0\0\0\0\0\0\0\x40" protocol "\0\0\x1c\0\0\0\xc0\0\x02\x07"
#define IPV6_ADDRESS "\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\x07"
#define IPV6(protocol) "\x60\0\0\0\0\0" protocol "\x40\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01" IPV6_ADDRESS
#define PORTS "\xff\xff\x01\xbb"

static const struct row {
    const char *behaviour;
    struct span bytes;
    const char *destination; /* NULL if refused */
    uint8_t protocol;
    uint16_t port;
} rows[] = {
    {"udp_has_its_port", SPAN_INIT(IPV4("\x45", "\x11") PORTS), "192.0.2.7", IPPROTO_UDP, 443},
    {"options_are_skipped", SPAN_INIT(IPV4("\x46", "\x11") "\1\1\1\1" PORTS), "192.0.2.7", IPPROTO_UDP, 443},
    {"icmp_has_no_port", SPAN_INIT(IPV4("\x45", "\x01") PORTS), "192.0.2.7", IPPROTO_ICMP, 0},
    {"ipv6_is_read_too", SPAN_INIT(IPV6("\x11") PORTS), "2001:db8::7", IPPROTO_UDP, 443},
    {"a_missing_port_is_zero", SPAN_INIT(IPV6("\x11")), "2001:db8::7", IPPROTO_UDP, 0},
    {"a_cut_header_is_refused", SPAN_INIT("\x45\0\0"), NULL, 0, 0},
};

static void check_row(void **state)
{
    const struct row *row = *state;
    struct sandbox_packet packet;
    assert_int_equal(tally_parse(row->bytes, &packet), row->destination != NULL);
    if (!row->destination)
        return;
    assert_span_equal(address_format(&packet.destination, (char[ADDRESS_TEXT_BYTES]){0}), row->destination);
    assert_int_equal(packet.protocol, row->protocol);
    assert_int_equal(packet.port, row->port);
}

static const struct flood {
    const char *behaviour;
    unsigned packets, ports, reports;
} floods[] = {
    {"one_packet_is_one_report", 1, 1, 1},
    {"equal_packets_share_a_second_report", 1000, 1, 2},
    {"each_destination_is_counted_apart", 1000, 5, 10},
    {"the_last_destination_to_be_counted_apart", 128, 64, 128},
    {"further_destinations_share_one_report", 130, 65, 129},
    {"a_scan_makes_a_bounded_number_of_reports", 60000, 60000, TALLY_MAX_DESTINATIONS + 1},
};

static void check_flood(void **state)
{
    const struct flood *flood = *state;
    struct tally tally = {0};
    for (int round = 0; round < 2; round++) {
        uint64_t reports = 0;
        for (unsigned i = 0; i < flood->packets; i++)
            reports += tally_add(&tally, &(struct sandbox_packet){.port = i % flood->ports, .count = 1});
        uint64_t total = reports;
        for (struct sandbox_packet packet; tally_take(&tally, &packet); reports++)
            total += packet.count;
        assert_int_equal(reports, flood->reports);
        assert_int_equal(total, flood->packets);
    }
}

int main(void)
{
    return RUN_ROWS(rows, check_row) + RUN_ROWS(floods, check_flood);
}
