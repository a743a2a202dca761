/* The keeper's parts that need no task: paths, the summary, and the terminal's modes. */
#include "tests/unit/unit.h"

#include "gateway/keeper/log/denials.h"
#include "gateway/keeper/paths/route.h"
#include "gateway/keeper/streams/screen_modes.h"

static const struct path_row {
    const char *behaviour, *from, *path, *tidy;
    bool is_within_a;
} path_rows[] = {
    {"relative_path_starts_at_the_folder", "/a", "b/./c//", "/a/b/c", true},
    {"absolute_path_ignores_the_folder", "/b", "/a", "/a", true},
    {"dots_climb_out", "/a/b", "../../c", "/c", false},
    {"dots_stop_at_the_root", "/", "../..", "/", false},
    {"a_longer_name_is_not_within", "/", "ab", "/ab", false},
};

static void check_path(void **state)
{
    const struct path_row *row = *state;
    CLEANUP(arena_free) struct arena arena = {0};
    assert_string_equal(route_tidy(row->from, row->path, &arena), row->tidy);
    assert_int_equal(route_is_within(row->tidy, "/a"), row->is_within_a);
    assert_true(route_is_within(row->tidy, "/"));
}

#define DENY(fields) "{\"verdict\":\"deny\",\"host\":\"a.com\"," fields "}\n"
#define LOOKUP DENY("\"event\":\"dns\",\"reason\":\"not-allowed\",\"suggest\":\"a.com\"")
#define PACKET(more) DENY("\"reason\":\"not-allowed\",\"protocol\":\"udp\",\"port\":9" more)

static const struct summary_row {
    const char *behaviour, *records, *summary;
} summary_rows[] = {
    {"allowed_request_is_not_listed", "{\"verdict\":\"allow\",\"host\":\"a.com\"}", ""},
    {"quiet_denial_is_not_listed", DENY("\"reason\":\"deny-rule\",\"quiet\":true"), ""},
    {"lone_lookup_is_listed", LOOKUP, "lychgate: denied lookup of a.com (not-allowed)\n  to allow it: --allow a.com\n"},
    {"lookup_gives_way_to_what_follows", LOOKUP PACKET(""), "lychgate: denied udp a.com:9 (not-allowed)\n"},
    {"counts_add_up", PACKET(",\"count\":40") PACKET(""), "lychgate: denied udp a.com:9 (not-allowed, 41 times)\n"},
    {"deny_rule_is_named", DENY("\"reason\":\"deny-rule\",\"rule\":\"*.com\""),
     "lychgate: denied a.com (deny-rule)\n  by the deny rule: *.com\n"},
    {"hostile_text_stays_text",
     DENY("\"reason\":\"not-allowed\",\"path\":\"/\\u001b[2J\",\"suggest\":\"a.com/'$(id)\""),
     "lychgate: denied a.com/\\x1b[2J (not-allowed)\n  to allow it: --allow 'a.com/'\\''$(id)'\n"},
    {"rejected_certificate_suggests_passthrough",
     "{\"event\":\"close\",\"host\":\"a.com\",\"suggest\":\"passthrough://a.com\"}",
     "lychgate: denied a.com (certificate-rejected)\n  to allow it: --allow passthrough://a.com\n"
     "  that must replace the other rules for the host, which then gets no keys\n"},
    {"malformed_says_how", DENY("\"reason\":\"malformed\",\"detail\":\"it is odd\""),
     "lychgate: denied a.com (malformed)\n  it is odd\n"},
    {"target_that_is_no_path_stands_apart",
     DENY("\"reason\":\"not-allowed\",\"method\":\"CONNECT\",\"path\":\"b.com:443\""),
     "lychgate: denied CONNECT a.com b.com:443 (not-allowed)\n"
     "  the client takes that host for a proxy: leave out its HTTPS_PROXY, and see `upstream.proxy`\n"},
};

static void check_summary(void **state)
{
    const struct summary_row *row = *state;
    CLEANUP(denials_free) struct denials denials = {0};
    for (struct span rest = span_view_string(row->records), record; span_next(&rest, '\n', &record);)
        denials_count(&denials, record);
    CLEANUP(buffer_free) struct buffer summary = {0};
    denials_append_summary(&denials, &summary);
    assert_span_equal(buffer_view(&summary), row->summary);
}

static void a_flood_is_counted_in_bounded_memory(UNUSED void **state)
{
    CLEANUP(denials_free) struct denials denials = {0};
    CLEANUP(buffer_free) struct buffer text = {0};
    for (int i = 0; i < 5000; i++) {
        buffer_printf(&text, DENY("\"reason\":\"malformed\",\"path\":\"/%d\""), i);
        denials_count(&denials, buffer_view(&text));
        buffer_clear(&text);
    }
    denials_append_summary(&denials, &text);
    assert_int_equal(denials.count, 1000);
    assert_true(span_contains(buffer_view(&text), SPAN("denied 4900 more")));
}

static const struct mode_row {
    const char *behaviour, *output, *undo;
} mode_rows[] = {
    {"plain_text_needs_nothing", "a [?25l \033[1m", ""},
    {"tidy_program_needs_nothing", "\033[?1049h\033[?25l\033[?25h\033[?1049l", ""},
    {"several_modes_in_one_sequence", "\033[?1000;1006h", "\033[?1000l\033[?1006l\033[m"},
    {"query_changes_nothing", "\033[?2004$p", ""},
    {"broken_sequence_gives_way_to_the_next", "\033[?10\033[?25l", "\033[?25h\033[m"},
    {"huge_number_does_not_wrap_round", "\033[?4294967321l", ""},
};

static void check_modes(void **state)
{
    const struct mode_row *row = *state;
    struct screen_modes modes = {0};
    for (const char *byte = row->output; *byte; byte++)
        screen_modes_note(&modes, (struct span){byte, 1});
    CLEANUP(buffer_free) struct buffer undo = {0};
    screen_modes_append_undo(&modes, &undo);
    assert_span_equal(buffer_view(&undo), row->undo);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_flood_is_counted_in_bounded_memory)};
    return RUN_ROWS(path_rows, check_path) + RUN_ROWS(summary_rows, check_summary) + RUN_ROWS(mode_rows, check_modes) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
