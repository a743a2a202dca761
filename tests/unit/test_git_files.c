/* Reading git's config and index, which a task may have written. */
#include <stdlib.h>

#include "gateway/keeper/guard/git_config.h"
#include "gateway/keeper/guard/git_index.h"
#include "tests/unit/unit.h"

struct row {
    const char *behaviour, *text, *expected;
};

static const struct row readings[] = {
    {"names_ignore_case", "[Core]\nHooksPath = A", "core.hookspath=A;"},
    {"a_key_may_follow_its_header", "[a \"x]\\\"]\"] b = c", "a.b=c;"},
    {"bom_and_crlf_are_no_part_of_it", "\xef\xbb\xbf[a]\r\n\tb = c \r\n", "a.b=c;"},
    {"comments_end_a_value", "[a]\n#b = c\nd = e ; f\ng = \"h #\" i", "a.d=e;a.g=h # i;"},
    {"a_value_can_go_on", "[a]\nb = c\\\r\nd\\t\\\\\ne = f", "a.b=cd\t\\;a.e=f;"},
    {"a_comment_cannot_go_on", "[a]\n; \\\nb = c", "a.b=c;"},
    {"a_key_alone_has_no_value", "[a]\nb\nc =", "a.c=;"},
};

static void check_reading(void **state)
{
    const struct row *row = *state;
    CLEANUP(git_config_free) struct git_config config = {.rest = span_view_string(row->text)};
    CLEANUP(buffer_free) struct buffer all = {0};
    while (git_config_next(&config))
        buffer_printf(&all, "%s.%s=%s;", buffer_view_string(&config.section), buffer_view_string(&config.key),
                      buffer_view_string(&config.value));
    assert_span_equal(buffer_view(&all), row->expected);
}

/* NULL stands for no change. */
static const struct row maskings[] = {
    {"a_header_goes", "[http]\n\tExtraHeader = x\n\ta = b\n", "[http]\n\n\ta = b\n"},
    {"its_section_stays", "[http] extraheader=x\na = b", "[http]\na = b"},
    {"all_its_lines_go", "extraheader = x\\\ny\na = b", "\na = b"},
    {"it_goes_from_a_comment", "# extraheader = x\n", "\n"},
    {"a_helpers_password_goes", "helper = \"!f() { echo password=x; }; f\"\n", "\n"},
    {"a_password_goes_with_its_user", "url = HTTPS://a:b@c@host/d@e", "url = HTTPS://host/d@e"},
    {"a_token_as_user_goes", "[url \"https://x@host/\"]", "[url \"https://host/\"]"},
    {"other_schemes_keep_the_user", "a = ssh://git:x@host b://c:d@e", "a = ssh://git@host b://c@e"},
    {"plain_addresses_stay", "a = ssh://git@host:22/b\nc = git@host:d\ne = https://host:8443/@f\n", NULL},
    {"a_branch_may_have_any_name", "[branch \"token\"]\nmerge = refs/heads/extraheader\n", NULL},
};

static void check_masking(void **state)
{
    const struct row *row = *state;
    CLEANUP(buffer_free) struct buffer masked = {0};
    git_config_append_masked(&masked, span_view_string(row->text));
    assert_span_equal(buffer_view(&masked), row->expected ? row->expected : row->text);
}

static void append_entry(struct buffer *out, struct span path_field)
{
    for (int i = 0; i < 62; i++)
        buffer_append_byte(out, 0);
    buffer_append(out, path_field);
}

static size_t count_entries(struct span bytes, const char *last)
{
    CLEANUP(git_index_free) struct git_index index = git_index_new(bytes, GIT_SHA1_BYTES);
    size_t count = 0;
    while (git_index_next(&index))
        count++;
    if (last)
        assert_span_equal(buffer_view(&index.path), last);
    assert_int_equal(git_index_find_shared(&index).len, 0);
    return count;
}

static void an_index_is_read_only_as_far_as_it_is_whole(UNUSED void **state)
{
    CLEANUP(buffer_free) struct buffer bytes = {0};
    buffer_append(&bytes, SPAN("DIRC\0\0\0\4\0\0\0\2"));
    append_entry(&bytes, SPAN("\0src/one\0"));
    size_t first_ends = buffer_size(&bytes);
    append_entry(&bytes, SPAN("\3two\0"));
    assert_int_equal(count_entries(buffer_view(&bytes), "src/two"), 2);
    for (size_t size = 0; size < buffer_size(&bytes); size++)
        assert_int_equal(count_entries(span_first(buffer_view(&bytes), size), NULL), size >= first_ends);

    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 10000; i++) {
        bytes.data[8 + nrand48(seed) % (buffer_size(&bytes) - 8)] = (char)nrand48(seed);
        bytes.data[7] = (char)(2 + i % 3);
        assert_in_range(count_entries(buffer_view(&bytes), NULL), 0, 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_index_is_read_only_as_far_as_it_is_whole)};
    return RUN_ROWS(readings, check_reading) + RUN_ROWS(maskings, check_masking) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
