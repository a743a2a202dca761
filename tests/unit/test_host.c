/* The one parser of hosts. */
#include "tests/unit/unit.h"

#include "base/host.h"

#define LABEL_63 "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define LABEL_61 "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define NAME_253 LABEL_63 "." LABEL_63 "." LABEL_63 "." LABEL_61

static const struct row {
    const char *behaviour;
    struct span text;
    const char *host; /* NULL if it is refused */
    uint16_t port;
} rows[] = {
    {"case_is_folded", SPAN_INIT("API.Example.COM"), "api.example.com", 0},
    {"one_final_dot_is_dropped", SPAN_INIT("example.com.:8443"), "example.com", 8443},
    {"two_final_dots_are_refused", SPAN_INIT("example.com.."), NULL, 0},
    {"an_underscore_is_accepted", SPAN_INIT("a_b.example.com"), "a_b.example.com", 0},
    {"the_longest_name_is_accepted", SPAN_INIT(NAME_253), NAME_253, 0},
    {"a_longer_name_is_refused", SPAN_INIT(NAME_253 "a"), NULL, 0},
    {"a_long_label_is_refused", SPAN_INIT(LABEL_63 "a.com"), NULL, 0},
    {"nothing_is_refused", SPAN_INIT(""), NULL, 0},
    {"a_nul_is_refused", SPAN_INIT("evil.com\0.example.com"), NULL, 0},
    {"unicode_is_refused", SPAN_INIT("ex\xc3\xa4mple.com"), NULL, 0},
    {"a_user_is_refused", SPAN_INIT("example.com@evil.com"), NULL, 0},
    {"a_percent_is_refused", SPAN_INIT("ex%61mple.com"), NULL, 0},
    {"ipv4_is_accepted", SPAN_INIT("192.0.2.1:80"), "192.0.2.1", 80},
    {"a_decimal_address_is_refused", SPAN_INIT("2130706433"), NULL, 0},
    {"a_hex_address_is_refused", SPAN_INIT("0x7f.0x1"), NULL, 0},
    {"an_octal_address_is_refused", SPAN_INIT("0177.0.0.1"), NULL, 0},
    {"a_short_address_is_refused", SPAN_INIT("127.1"), NULL, 0},
    {"ipv6_has_one_spelling", SPAN_INIT("[2001:DB8:0::1]:443"), "2001:db8::1", 443},
    {"mapped_ipv6_is_ipv4", SPAN_INIT("[::ffff:192.0.2.1]"), "192.0.2.1", 0},
    {"doubled_brackets_are_refused", SPAN_INIT("[[::1]]"), NULL, 0},
    {"a_name_in_brackets_is_refused", SPAN_INIT("[example.com]"), NULL, 0},
    {"a_zone_is_refused", SPAN_INIT("[fe80::1%eth0]"), NULL, 0},
    {"port_zero_is_refused", SPAN_INIT("example.com:0"), NULL, 0},
    {"a_large_port_is_refused", SPAN_INIT("example.com:65536"), NULL, 0},
    {"a_signed_port_is_refused", SPAN_INIT("example.com:+80"), NULL, 0},
};

static void check_row(void **state)
{
    const struct row *row = *state;
    struct host host;
    uint16_t port;
    struct error error = {0};
    assert_int_equal(host_parse_authority(row->text, &host, &port, &error), row->host != NULL);
    if (!row->host) {
        assert_true(error.cause[0] && error.fix[0]);
        return;
    }
    assert_span_equal(host_view(&host), row->host);
    assert_int_equal(port, row->port);
}

int main(void)
{
    return RUN_ROWS(rows, check_row);
}
