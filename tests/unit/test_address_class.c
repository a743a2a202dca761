/* Which addresses are public. No socket is made. */
#include "tests/unit/unit.h"

#include "gateway/net/address_class.h"

static const struct row {
    const char *address, *class;
} rows[] = {
    {"0.0.0.0", "unspecified"},
    {"9.255.255.255", ""},
    {"10.0.0.0", "private"},
    {"100.63.255.255", ""},
    {"100.100.100.200", "carrier-grade NAT"},
    {"127.1.2.3", "loopback"},
    {"168.63.129.16", "cloud-internal"},
    {"169.254.169.254", "link-local"},
    {"172.31.255.255", "private"},
    {"172.32.0.0", ""},
    {"192.0.0.192", "reserved"},
    {"192.168.0.1", "private"},
    {"198.19.255.255", "benchmarking"},
    {"224.0.0.1", "multicast"},
    {"255.255.255.255", "reserved"},
    {"::", "unspecified"},
    {"::1", "loopback"},
    {"::ffff:169.254.169.254", "link-local"},
    {"::127.0.0.1", "reserved"},
    {"64:ff9b::10.0.0.1", "private"},
    {"64:ff9b::9.0.0.1", ""},
    {"64:ff9b:1::9.0.0.1", "reserved"},
    {"2002:a9fe:a9fe::1", "link-local"},
    {"2001:0:1::1", "reserved"},
    {"2001:db8::1", "documentation"},
    {"2001:200::1", ""},
    {"fd00:ec2::254", "private"},
    {"fe80::1", "link-local"},
    {"fec0::1", "reserved"},
    {"ff02::1", "multicast"},
};

static void check_row(void **state)
{
    const struct row *row = *state;
    struct address address;
    assert_true(address_parse(span_view_string(row->address), &address));
    assert_span_equal(span_view_string(address_special_class(&address)), row->class);
}

int main(void)
{
    return RUN_ROWS(rows, check_row);
}
