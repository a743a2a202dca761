/* How the workload names a host: in a DNS query, by the address that it was given, and in a TLS hello. */
#include "tests/unit/unit.h"

#include <stdio.h>

#include "gateway/proxy/dns_message.h"
#include "gateway/proxy/hello.h"
#include "gateway/proxy/names.h"

#define QUERY(name) "\x12\x34\1\0\0\1\0\0\0\0\0\0" name "\0\0\1\0\1"

static void a_query_is_answered_with_its_own_question(UNUSED void **state)
{
    CLEANUP(buffer_free) struct buffer out = {0};
    struct dns_query query;
    struct address address = address_from_ipv4(0x1c000002);
    struct span wire = SPAN(QUERY("\1X\3com"));
    for (size_t size = 0; size < wire.len; size++)
        assert_false(dns_parse_query(span_first(wire, size), &query, &(struct error){0}));
    assert_false(dns_parse_query(SPAN(QUERY("\300\14")), &query, &(struct error){0}));
    assert_true(dns_parse_query(wire, &query, &(struct error){0}));
    assert_span_equal(((struct span){query.name, query.name_len}), "X.com");
    dns_write_answer(&out, &query, DNS_OK, &address);
    assert_true(span_equal(buffer_view(&out), SPAN("\x12\x34\x81\x80\0\1\0\1\0\0\0\0\1X\3com\0\0\1\0\1"
                                                   "\300\14\0\1\0\1\0\0\1\54\0\4\34\0\0\2")));
}

static struct host numbered(int number)
{
    struct host host = {0};
    host.len = (uint8_t)snprintf(host.text, sizeof host.text, "n%d.example.com", number);
    return host;
}

static void a_flood_of_denied_names_never_moves_an_allowed_one(UNUSED void **state)
{
    struct address_range range;
    struct address first, other;
    assert_true(address_range_parse(SPAN("28.0.0.0/24"), &range));
    CLEANUP(names_free) struct names *names = names_new(&range);
    struct host allowed = numbered(0);
    assert_true(names_assign(names, &allowed, true, &first));
    for (int i = 1; i < 1000; i++) {
        struct host denied = numbered(i);
        assert_true(names_assign(names, &denied, false, &other));
        assert_true(address_range_contains(&range, &other));
        assert_string_equal(names_find(names, &other).text, denied.text);
    }
    assert_string_equal(names_find(names, &first).text, allowed.text);
    assert_true(names_find(names, &range.first).is_address);
}

#define NAME_EXTENSION "\0\0\0\12\0\10\0\0\5X.com"

static const struct row {
    const char *behaviour;
    struct span extensions;
    enum hello_status status;
} hellos[] = {
    {"the_name_is_found_among_others", SPAN_INIT("\0\25\0\1\0" NAME_EXTENSION), HELLO_NAMED},
    {"there_may_be_no_name", SPAN_INIT(""), HELLO_UNNAMED},
    {"two_extensions_are_refused", SPAN_INIT(NAME_EXTENSION NAME_EXTENSION), HELLO_MALFORMED},
    {"two_names_are_refused", SPAN_INIT("\0\0\0\12\0\10\0\0\1x\0\0\1y"), HELLO_MALFORMED},
    {"a_nul_in_the_name_is_refused", SPAN_INIT("\0\0\0\12\0\10\0\0\5x\0com"), HELLO_MALFORMED},
    {"an_overlong_extension_is_refused", SPAN_INIT("\0\25\0\2\0"), HELLO_MALFORMED},
};

static void check_hello(void **state)
{
    const struct row *row = *state;
    static const char start[34 + 1 + 2 + 1] = {3, 3};
    CLEANUP(buffer_free) struct buffer message = {0};
    buffer_append_big_endian(&message, 1 << 24 | (sizeof start + 2 + row->extensions.len), 4);
    buffer_append(&message, (struct span){start, sizeof start});
    buffer_append_big_endian(&message, row->extensions.len, 2);
    buffer_append(&message, row->extensions);

    for (size_t record_bytes = 1; record_bytes <= buffer_size(&message); record_bytes++) {
        CLEANUP(buffer_free) struct buffer wire = {0};
        for (struct span rest = buffer_view(&message); rest.len; rest = span_skip(rest, record_bytes)) {
            buffer_append(&wire, SPAN("\26\3\1"));
            buffer_append_big_endian(&wire, span_first(rest, record_bytes).len, 2);
            buffer_append(&wire, span_first(rest, record_bytes));
        }
        struct host name;
        assert_int_equal(hello_read(span_first(buffer_view(&wire), buffer_size(&wire) - 1), &name), HELLO_MORE);
        assert_int_equal(hello_read(buffer_view(&wire), &name), row->status);
        if (row->status == HELLO_NAMED)
            assert_string_equal(name.text, "x.com");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_query_is_answered_with_its_own_question),
                                       cmocka_unit_test(a_flood_of_denied_names_never_moves_an_allowed_one)};
    return RUN_ROWS(hellos, check_hello) + cmocka_run_group_tests(tests, NULL, NULL);
}
