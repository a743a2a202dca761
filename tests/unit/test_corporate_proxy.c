/* The URL of a corporate proxy, and NO_PROXY. */
#include "tests/unit/unit.h"

#include "gateway/net/corporate_proxy.h"

static const struct row {
    const char *behaviour, *no_proxy, *authority;
    bool is_bypassed;
} rows[] = {
    {"loopback_is_always_direct", "", "localhost:80", true},
    {"a_star_covers_everything", "*", "example.com:443", true},
    {"a_name_covers_those_below", "a.org, Example.com", "api.example.com:443", true},
    {"a_leading_dot_changes_nothing", ".example.com", "example.com:443", true},
    {"a_name_needs_a_whole_label", "example.com", "badexample.com:443", false},
    {"a_port_must_match", "example.com:8443", "example.com:443", false},
    {"a_range_covers_its_addresses", "x 192.0.2.0/24", "192.0.2.9:443", true},
    {"a_range_covers_no_other", "192.0.2.0/24,,", "192.0.3.9:443", false},
};

static void check_row(void **state)
{
    const struct row *row = *state;
    struct corporate_proxy proxy = {.bypass = span_view_string(row->no_proxy)};
    struct host host;
    uint16_t port;
    assert_true(host_parse_authority(span_view_string(row->authority), &host, &port, &(struct error){0}));
    assert_int_equal(corporate_proxy_is_bypassed(&proxy, &host, port), row->is_bypassed);
}

static void a_login_is_decoded_and_never_quoted(UNUSED void **state)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct corporate_proxy proxy;
    struct error error;
    assert_true(
        corporate_proxy_parse(SPAN("HTTP://me:p%40s@s@proxy.example.com:3128/"), SPAN(""), &arena, &proxy, &error));
    assert_span_equal(proxy.authorization, "Basic bWU6cEBzQHM=");
    assert_span_equal(host_view(&proxy.host), "proxy.example.com");
    assert_int_equal(proxy.port, 3128);
    assert_false(corporate_proxy_parse(SPAN("socks5://me:hunter2@proxy"), SPAN(""), &arena, &proxy, &error));
    assert_null(strstr(error.cause, "hunter2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_login_is_decoded_and_never_quoted)};
    return RUN_ROWS(rows, check_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
