/* What policies allow and deny. */
#include "tests/unit/policy_text.h"

#define ALLOW(rules) "allow: [" rules "]\n"
#define DENY(rule) "allow: ['*', 'http://*', '*:8443', 192.0.2.0/24]\ndeny: ['" rule "']\n"
#define YES REASON_NONE
#define NO REASON_NOT_ALLOWED
#define DENIED REASON_DENY_RULE

static const struct verdict_row {
    const char *behaviour, *policy, *request;
    enum reason reason;
} verdict_rows[] = {
    {"no_policy_allows_nothing", "", "a.com", NO},
    {"host_allows_any_method_and_path", ALLOW("a.com"), "BREW a.com/x/y?z", YES},
    {"host_means_https", ALLOW("a.com"), "http://a.com:443", NO},
    {"host_means_port_443", ALLOW("a.com"), "a.com:8443", NO},
    {"http_means_port_80", ALLOW("'http://a.com'"), "http://a.com:80/", YES},
    {"case_and_last_dot_are_ignored", ALLOW("'get HTTPS://A.Com.'"), "a.COM", YES},
    {"host_skips_its_subdomains", ALLOW("a.com"), "x.a.com", NO},
    {"wildcard_covers_any_depth", ALLOW("'*.a.com'"), "x.y.a.com", YES},
    {"wildcard_skips_the_bare_domain", ALLOW("'*.a.com'"), "a.com", NO},
    {"wildcard_needs_a_whole_label", ALLOW("'*.a.com'"), "bada.com", NO},
    {"star_covers_a_single_label", ALLOW("'*'"), "intranet", YES},
    {"star_skips_localhost", ALLOW("'*'"), "localhost", NO},
    {"star_skips_addresses", ALLOW("'*'"), "192.0.2.1", NO},
    {"unicode_name_is_its_a_label", ALLOW("'*.Bücher.example:444'"), "x.xn--bcher-kva.example:444", YES},
    {"sharp_s_is_not_ss", ALLOW("faß.example"), "fass.example", NO},
    {"address_matches_itself_mapped", ALLOW("192.0.2.1"), "[::ffff:192.0.2.1]", YES},
    {"range_covers_its_last_address", ALLOW("192.0.2.0/25"), "192.0.2.127", YES},
    {"range_ends", ALLOW("192.0.2.0/25"), "192.0.2.128", NO},
    {"range_takes_a_port_and_a_path", ALLOW("'192.0.2.0/24:81/a'"), "192.0.2.9:81/a", YES},
    {"ipv6_range_bare", ALLOW("'2001:db8::/32'"), "[2001:db8::1]", YES},
    {"ipv6_range_in_brackets", ALLOW("'tcp://[2001:db8::/32]:22'"), "tcp://[2001:db8::1]:22", YES},
    {"a_path_after_a_port_is_no_range", ALLOW("'[::]:443/1]'"), "https://[2001:db8::1]/", NO},
    {"ipv6_range_after_brackets", ALLOW("'tcp://[2001:db8::]/32:22'"), "tcp://[2001:db9::1]:22", NO},
    {"digits_after_a_port_are_a_path", ALLOW("'192.0.2.1:443/24'"), "192.0.2.1/24", YES},
    {"localhost_is_one_port", ALLOW("'http://localhost:8080'"), "http://localhost:8081", NO},

    {"method_list_may_have_spaces", ALLOW("'GET, PUT  a.com'"), "PUT a.com", YES},
    {"allowed_get_is_not_head", ALLOW("GET a.com"), "HEAD a.com", NO},
    {"get_is_not_websocket", ALLOW("GET a.com"), "WS a.com", NO},
    {"ws_is_not_get", ALLOW("WS a.com"), "GET a.com", NO},
    {"ws_allows_websocket", ALLOW("WS a.com/live"), "wss://a.com/live", YES},
    {"no_method_allows_websocket", ALLOW("a.com"), "WS a.com", YES},
    {"trace_is_never_allowed", ALLOW("a.com, TRACE a.com"), "TRACE a.com", NO},
    {"connect_is_never_allowed", ALLOW("a.com"), "CONNECT a.com", NO},

    {"path_matches_whole", ALLOW("a.com/v1"), "a.com/v1/x", NO},
    {"path_keeps_its_case", ALLOW("a.com/v1"), "a.com/V1", NO},
    {"path_keeps_its_last_slash", ALLOW("a.com/v1"), "a.com/v1/", NO},
    {"lone_slash_is_only_the_root", ALLOW("a.com/"), "a.com/x", NO},
    {"query_takes_no_part", ALLOW("a.com/v1"), "a.com/v1?x=/../y", YES},
    {"fragment_is_malformed", ALLOW("a.com"), "a.com/v1?x#y", REASON_MALFORMED},
    {"star_stays_in_a_segment", ALLOW("a.com/*"), "a.com/x/y", NO},
    {"star_needs_a_segment", ALLOW("a.com/items/*"), "a.com/items/", NO},
    {"stars_within_a_segment", ALLOW("a.com/v*-*.tgz"), "a.com/v1-beta.tgz", YES},
    {"prefix_and_suffix_do_not_overlap", ALLOW("a.com/ab*ba"), "a.com/aba", NO},
    {"two_stars_cover_the_parent", ALLOW("a.com/a/**"), "a.com/a", YES},
    {"two_stars_skip_a_longer_name", ALLOW("a.com/a/**"), "a.com/ab", NO},
    {"two_stars_in_the_middle", ALLOW("a.com/**/info/refs"), "a.com/x/info/y/info/refs", YES},
    {"unicode_path_is_percent_encoded", ALLOW("a.com/café"), "a.com/caf%c3%a9", YES},

    {"dots_cannot_climb_out", ALLOW("a.com/a/**"), "a.com/a/../b", NO},
    {"dots_cannot_climb_in", ALLOW("a.com/a/**"), "a.com/b/../a/x", NO},
    {"dots_may_stay_inside", ALLOW("a.com/a/**"), "a.com/a/x/../y", YES},
    {"encoded_dots", ALLOW("a.com/a/**"), "a.com/a/%2e%2E/b", NO},
    {"twice_encoded_dots", ALLOW("a.com/a/**"), "a.com/a/%252e%252e%252fb", NO},
    {"backslash_dots", ALLOW("a.com/a/**"), "a.com/a/..\\b", NO},
    {"parameter_dots", ALLOW("a.com/a/**"), "a.com/a/..;x/b", NO},
    {"merged_slashes_before_dots", ALLOW("a.com/a/**"), "a.com/a//../b", NO},
    {"encoded_slash_leaves_a_star", ALLOW("a.com/*"), "a.com/@scope%2fname", NO},
    {"scoped_npm_package", ALLOW("'GET a.com/**'"), "a.com/@scope%2fname", YES},
    {"rule_is_read_the_same_way", ALLOW("a.com/p/acme%2Fapp"), "a.com/p/acme%2fapp", YES},
    {"each_reading_may_have_its_own_rule", ALLOW("a.com/*, a.com/*/*"), "a.com/@scope%2fname", YES},

    {"deny_covers_every_scheme", DENY("a.com"), "http://a.com", DENIED},
    {"deny_covers_every_port", DENY("https://a.com"), "a.com:8443", DENIED},
    {"deny_keeps_its_port", DENY("a.com:8443"), "a.com", YES},
    {"deny_keeps_its_scheme", DENY("http://a.com"), "a.com", YES},
    {"deny_get_covers_head", DENY("GET a.com"), "HEAD a.com", DENIED},
    {"deny_get_covers_websocket", DENY("GET a.com"), "WS a.com", DENIED},
    {"deny_keeps_its_method", DENY("DELETE a.com"), "GET a.com", YES},
    {"deny_ignores_case_and_last_slash", DENY("a.com/Admin"), "a.com/aDMIN/", DENIED},
    {"deny_ignores_its_own_last_slash", DENY("a.com/admin/"), "a.com/admin", DENIED},
    {"deny_needs_one_reading", DENY("a.com/admin/**"), "a.com//x/..;/%2561dmin\\y", DENIED},
    {"deny_range", DENY("192.0.2.128/25"), "192.0.2.200", DENIED},
    {"deny_comes_before_not_allowed", "deny: a.com", "a.com", DENIED},
    {"deny_beats_a_narrower_allow", ALLOW("GET a.com/x") "deny: '*'", "a.com/x", DENIED},

    {"tcp_is_relayed", ALLOW("'tcp://db:5432'"), "tcp://db:5432", YES},
    {"https_is_not_tcp", ALLOW("a.com"), "tcp://a.com:443", NO},
    {"passthrough_carries_https", ALLOW("'passthrough://a.com'"), "POST a.com/x", YES},
    {"passthrough_is_not_tcp", ALLOW("'passthrough://a.com'"), "tcp://a.com:443", NO},
    {"deny_covers_tcp", ALLOW("'tcp://*:22'") "deny: a.com", "tcp://a.com:22", DENIED},
    {"denied_https_covers_passthrough", ALLOW("'passthrough://*'") "deny: https://a.com", "passthrough://a.com",
     DENIED},
    {"denied_method_leaves_ssh", ALLOW("a.com, 'tcp://a.com:22'") "deny: DELETE a.com", "tcp://a.com:22", YES},
};

static void check_verdict(void **state)
{
    const struct verdict_row *row = *state;
    CLEANUP(policy_free) struct policy *policy = load_text(row->policy);
    assert_string_equal(reason_name(ask(policy, row->request).reason), reason_name(row->reason));
}

static const struct specific_row {
    const char *behaviour, *wider, *narrower;
} specific_rows[] = {
    {"name_beats_wildcard", "GET *.a.com/x/y", "w.a.com"}, {"longer_suffix_wins", "*.com", "*.a.com"},
    {"path_beats_method", "GET w.a.com", "w.a.com/x/**"},  {"whole_path_beats_prefix", "w.a.com/x/y/**", "w.a.com/x/y"},
    {"literal_beats_star", "w.a.com/x/*", "w.a.com/x/y"},  {"fewer_methods_win", "GET,PUT w.a.com", "GET w.a.com"},
};

static void check_specific(void **state)
{
    const struct specific_row *row = *state;
    for (int order = 0; order < 2; order++) {
        struct policy_setting settings[2];
        settings[order] = (struct policy_setting){"allow", row->wider};
        settings[1 - order] = (struct policy_setting){"allow", row->narrower};
        CLEANUP(policy_free)
        struct policy *policy = load_input((struct policy_input){.settings = settings, .setting_count = 2});
        assert_string_equal(ask(policy, "w.a.com/x/y").rule, row->narrower);
    }
}

static struct host host_of(const char *name)
{
    struct host host;
    assert_true(host_parse(span_view_string(name), &host, &(struct error){0}));
    return host;
}

static const struct wire_row {
    const char *behaviour, *policy, *method, *override, *target;
    enum reason reason;
    const char *suggestion;
} wire_rows[] = {
    {"override_must_be_allowed", ALLOW("POST a.com"), "POST", "DELETE", "/x", NO, "POST,DELETE a.com/x"},
    {"override_does_not_replace", ALLOW("GET a.com"), "POST", "GET", "/x?q", NO, "GET,POST a.com/x"},
    {"override_may_have_its_own_rule", ALLOW("POST a.com, PUT a.com"), "POST", " put", "/", YES, "POST,PUT a.com/"},
    {"override_list_is_denied", DENY("DELETE a.com"), "POST", "GET, delete", "/", DENIED, "GET,POST,DELETE a.com/"},
    {"override_cannot_be_trace", ALLOW("a.com"), "POST", "TRACE", "/", NO, NULL},
    {"lower_case_method_is_not_allowed", ALLOW("GET a.com"), "get", NULL, "/x", NO, "a.com/x"},
    {"lower_case_method_is_denied", DENY("DELETE a.com"), "delete", NULL, "/x", DENIED, "a.com/x"},
    {"method_named_ws_is_no_websocket", ALLOW("WS a.com"), "WS", NULL, "/x", NO, "a.com/x"},
    {"asterisk_needs_a_rule_with_no_path", ALLOW("a.com/*"), "OPTIONS", NULL, "*", NO, "OPTIONS a.com"},
    {"relative_target_is_malformed", ALLOW("a.com"), "GET", NULL, "x#", REASON_MALFORMED, NULL},
    {"star_is_not_suggested", "", "GET", NULL, "/*", NO, "GET a.com"},
    {"encoded_star_is_not_suggested", "", "GET", NULL, "/%2a", NO, "GET a.com"},
    {"odd_path_is_suggested_as_it_is", "", "GET", NULL, "/a%2fb/../c", NO, "GET a.com/a%2fb/../c"},
};

static void check_wire(void **state)
{
    const struct wire_row *row = *state;
    CLEANUP(policy_free) struct policy *policy = load_text(row->policy);
    CLEANUP(buffer_free) struct buffer suggestion = {0};
    struct host host = host_of("a.com");
    struct span override = span_view_string(row->override);
    struct rule_request request = {.host = &host,
                                   .port = 443,
                                   .method = span_view_string(row->method),
                                   .overrides = &override,
                                   .override_count = row->override != NULL,
                                   .target = span_view_string(row->target)};
    assert_int_equal(decide_request(policy, &request).reason, row->reason);
    assert_int_equal(decide_suggest(&request, &suggestion), row->suggestion != NULL);
    assert_span_equal(buffer_view(&suggestion), row->suggestion);
}

static void credentials_are_told_apart(UNUSED void **state)
{
    CLEANUP(policy_free)
    struct policy *policy =
        load_text("allow: [a.com, 'http://localhost:2']\n"
                  "deny: a.com/v1/secret\n"
                  "credentials:\n"
                  "  zero: {secret: {env: A}, scope: [POST a.com/v1/**], foreign: [GET a.com/public/**]}\n"
                  "  one: {secret: {env: B}, scope: ['*.com/v1/x', 'http://localhost:1']}\n");
    static const struct {
        const char *request;
        enum reason reason;
        uint64_t in_scope, on_host, foreign_exempt;
    } rows[] = {
        {"POST a.com/v1/x", YES, 3, 3, 0},        {"POST a.com/v1/secret", DENIED, 1, 3, 0},
        {"POST a.com/v1/../admin", YES, 0, 3, 0}, {"GET a.com/public/y", YES, 0, 3, 1},
        {"GET a.com/public/../y", YES, 0, 3, 0},  {"POST http://a.com/v1/x", NO, 0, 3, 0},
        {"GET b.com/v1/x", YES, 2, 2, 0},         {"GET http://localhost:1", YES, 2, 2, 0},
        {"GET http://localhost:2", YES, 0, 0, 0},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct verdict verdict = ask(policy, rows[i].request);
        assert_int_equal(verdict.reason, rows[i].reason);
        assert_int_equal(verdict.in_scope, rows[i].in_scope);
        assert_int_equal(verdict.on_host, rows[i].on_host);
        assert_int_equal(verdict.foreign_exempt, rows[i].foreign_exempt);
    }
}

static void connections_and_names_are_judged_before_any_request(UNUSED void **state)
{
    CLEANUP(policy_free)
    struct policy *policy = load_text("allow: ['GET *.a.com/x', 'tcp://db.a.com:5432', 'passthrough://b.com']\n"
                                      "deny: [DELETE w.a.com, 'https://tls.a.com', {rule: spy.a.com, quiet: true}]\n");
    static const struct {
        const char *host;
        uint16_t port;
        enum treatment treatment;
        enum reason reason, name_reason;
        bool is_spelled, is_quiet;
    } rows[] = {
        {"w.a.com", 443, TREATMENT_OPEN, YES, YES, false, false},
        {"w.a.com", 22, TREATMENT_DENY, NO, YES, false, false},
        {"db.a.com", 5432, TREATMENT_TCP, YES, YES, true, false},
        {"b.com", 443, TREATMENT_PASSTHROUGH, YES, YES, true, false},
        {"tls.a.com", 443, TREATMENT_DENY, DENIED, YES, false, false},
        {"spy.a.com", 22, TREATMENT_DENY, DENIED, DENIED, false, true},
        {"c.com", 443, TREATMENT_DENY, NO, NO, false, false},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct host host = host_of(rows[i].host);
        struct verdict verdict;
        assert_int_equal(decide_connection(policy, &host, rows[i].port, &verdict), rows[i].treatment);
        assert_int_equal(verdict.reason, rows[i].reason);
        assert_int_equal(verdict.is_quiet, rows[i].is_quiet);
        assert_int_equal(decide_name(policy, &host).reason, rows[i].name_reason);
        assert_int_equal(decide_is_spelled(policy, &host), rows[i].is_spelled);
    }
}

static void longest_name_and_path_are_judged(UNUSED void **state)
{
    CLEANUP(policy_free) struct policy *policy = load_text("allow: ['*/**/x*y']\ndeny: ['*.a/**/Z']");
    CLEANUP(buffer_free) struct buffer url = {0};
    for (int i = 0; i < 127; i++)
        buffer_append_string(&url, "a.");
    for (int i = 0; i < 5000; i++)
        buffer_append_string(&url, "/%2541;\\.//");
    buffer_append_string(&url, "/xy");
    assert_int_equal(ask(policy, buffer_view_string(&url)).reason, YES);
    buffer_append_string(&url, "/z");
    assert_int_equal(ask(policy, buffer_view_string(&url)).reason, DENIED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(credentials_are_told_apart),
        cmocka_unit_test(connections_and_names_are_judged_before_any_request),
        cmocka_unit_test(longest_name_and_path_are_judged),
    };
    return RUN_ROWS(verdict_rows, check_verdict) + RUN_ROWS(specific_rows, check_specific) +
           RUN_ROWS(wire_rows, check_wire) + cmocka_run_group_tests(tests, NULL, NULL);
}
