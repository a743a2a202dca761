/* Placeholders are swapped where they should be and nowhere else, and other people's keys are refused. */
#include "base/encoding.h"
#include "gateway/credentials/keyring.h"
#include "gateway/credentials/placeholder.h"
#include "tests/unit/head_text.h"
#include "tests/unit/unit.h"

enum { MAIN = 1, QUERY = 2, ALWAYS = 4, LOGIN = 8, ABSENT = 16 };

static const char *main_headers[] = {"Authorization", "X-Main"}, *always_headers[] = {"X-Always"};
static const char *absent_headers[] = {"X-Absent"};

static struct policy_credential credentials[] = {
    {.name = "main", .headers = {main_headers, 2}},
    {.name = "query", .query = "key"},
    {.name = "always", .headers = {always_headers, 1}, .always = &(struct secret_template){"Token ", ";v=1", NULL}},
    {.name = "login", .headers = {main_headers, 1}, .always = &(struct secret_template){"Basic ", "", "bot"}},
    {.name = "absent", .headers = {absent_headers, 1}},
};
static const struct policy policy = {.credentials = credentials, .credential_count = COUNT(credentials)};
static const char *const keys[][2] = {{"PH", "real"}, {"PQ", "a+b&c=/"}, {"PA", "always"}, {"PL", "login"}};

/* clang-format off */
#define IN(set) {.in_scope = (set), .on_host = (set)}
#define NEAR(set) {.on_host = (set)}
#define EXEMPT(set) {.in_scope = (set), .on_host = (set), .foreign_exempt = (set)}
#define ELSEWHERE {0}
/* clang-format on */
#define THEIR_KEY "ghp_0123456789012345678901234567890123"

/* A request is its target, then "|" before each field. What stands between "<" and ">" is put in Base64. */
static const struct sent_row {
    const char *behaviour;
    struct verdict verdict;
    const char *request, *sent; /* NULL: unchanged */
    uint64_t used;
} sent_rows[] = {
    {"the_whole_value_is_swapped", IN(MAIN), "/|x-MAIN: PH", "/|x-MAIN: real", MAIN},
    {"a_scheme_word_is_kept", IN(MAIN), "/|A: b|Authorization: bearer  PH|C: d",
     "/|A: b|Authorization: bearer  real|C: d", MAIN},
    {"each_listed_header_is_swapped", IN(MAIN), "/|Authorization: token PH|X-Main: PH",
     "/|Authorization: token real|X-Main: real", MAIN},
    {"a_basic_password_is_swapped", IN(MAIN), "/|Authorization: Basic <git:PH>", "/|Authorization: Basic <git:real>",
     MAIN},
    {"a_basic_user_is_swapped", IN(MAIN), "/|Authorization: basic <PH:>", "/|Authorization: basic <real:>", MAIN},
    {"a_filler_password_is_kept", IN(MAIN), "/|Authorization: Basic <PH:x-oauth-basic>",
     "/|Authorization: Basic <real:x-oauth-basic>", MAIN},
    {"basic_may_be_a_mere_scheme_word", IN(MAIN), "/|Authorization: Basic PH", "/|Authorization: Basic real", MAIN},
    {"a_request_with_no_key_gets_none", IN(MAIN), "/|Accept: */*", NULL, 0},
    {"an_empty_value_is_no_key", IN(MAIN), "/?api_key=|X-Api-Key: ", NULL, 0},
    {"nor_is_a_scheme_word_alone", IN(ABSENT), "/|Authorization: Bearer", NULL, 0},
    {"nor_the_mask_of_one", IN(QUERY), "/?key=*********", NULL, 0},
    {"it_is_inert_in_other_places", IN(MAIN), "/PH?q=PH|User-Agent: PH", NULL, 0},
    {"it_is_inert_in_a_common_header", IN(MAIN), "/|X-Api-Key: PH", NULL, 0},
    {"it_is_inert_in_a_lookalike_header", IN(MAIN), "/|X_Main: PH", NULL, 0},
    {"it_is_inert_in_anothers_header", IN(MAIN | QUERY), "/?key=PH|X-Main: PQ", NULL, 0},
    {"a_parameter_arrives_intact", IN(QUERY), "/p?a=%41&key=PQ&z", "/p?a=%41&key=a%2Bb%26c%3D%2F&z", QUERY},
    {"a_parameter_may_be_escaped", IN(QUERY), "/?%6bey=%50Q", "/?%6bey=a%2Bb%26c%3D%2F", QUERY},
    {"a_secret_is_not_put_inside_another_value", IN(QUERY), "/?title=x;key=PQ", NULL, 0},
    {"two_credentials_share_a_host", IN(MAIN | QUERY), "/?key=PQ|X-Main: PH", "/?key=a%2Bb%26c%3D%2F|X-Main: real",
     MAIN | QUERY},
    {"always_adds_its_header", IN(ALWAYS), "/", "/|X-Always: Token always;v=1", ALWAYS},
    {"always_replaces_any_value", IN(ALWAYS), "/|x-always: theirs|A: b", "/|x-always: Token always;v=1|A: b", ALWAYS},
    {"always_can_spell_basic", IN(LOGIN), "/", "/|Authorization: Basic <bot:login>", LOGIN},
    {"always_beats_a_placeholder", IN(MAIN | LOGIN), "/|Authorization: PH", "/|Authorization: Basic <bot:login>",
     LOGIN},
    {"always_keeps_to_its_scope", NEAR(ALWAYS), "/", NULL, 0},
    {"cookies_are_dropped_on_its_hosts", NEAR(MAIN), "/|Cookie: a|B: c|cookie: d", "/|B: c", 0},
    {"other_hosts_are_left_alone", ELSEWHERE, "/?api_key=x&api_key=y|Cookie: a|Authorization: theirs", NULL, 0},
    {"anothers_parameter_is_not_guarded", IN(MAIN), "/?key=name", NULL, 0},
    {"an_absent_credential_adds_nothing", IN(ABSENT), "/|Cookie: a", "/", 0},
    {"foreign_exempts_keys_and_cookies", EXEMPT(MAIN), "/|Authorization: theirs|Cookie: a", NULL, 0},
    {"an_exempt_request_is_still_swapped", EXEMPT(MAIN), "/|X-Main: PH", "/|X-Main: real", MAIN},
};

#define FOREIGN REASON_FOREIGN_CREDENTIAL

static const struct refused_row {
    const char *behaviour;
    struct verdict verdict;
    const char *request;
    enum reason reason;
} refused_rows[] = {
    {"another_path_is_out_of_scope", NEAR(MAIN), "/|Authorization: Bearer PH", REASON_OUT_OF_SCOPE},
    {"another_host_is_out_of_scope", ELSEWHERE, "/|Authorization: Basic <x:PH>", REASON_OUT_OF_SCOPE},
    {"a_parameter_can_be_out_of_scope", IN(MAIN), "/?key=PQ", REASON_OUT_OF_SCOPE},
    {"always_does_not_hide_out_of_scope", IN(LOGIN), "/|Authorization: PH", REASON_OUT_OF_SCOPE},
    {"out_of_scope_comes_before_foreign", NEAR(MAIN), "/|Api-Key: theirs|X-Main: PH", REASON_OUT_OF_SCOPE},
    {"malformed_comes_first", NEAR(MAIN), "/|X-Main: PH|X-Main: PH", REASON_MALFORMED},
    {"a_repeat_may_be_spelled_otherwise", IN(MAIN), "/|X-Main: PH|x_main: PH", REASON_MALFORMED},
    {"a_repeated_parameter_is_malformed", IN(QUERY), "/?key=PQ&a=b;KEY=PQ", REASON_MALFORMED},
    {"an_absent_credential_still_guards", IN(ABSENT), "/|Authorization: theirs", FOREIGN},
    {"its_own_header_is_guarded", IN(MAIN), "/|X-Main: theirs", FOREIGN},
    {"the_whole_host_is_guarded", NEAR(QUERY), "/|Authorization: Bearer theirs", FOREIGN},
    {"always_guards_outside_its_scope", NEAR(ALWAYS), "/|X-Always: theirs", FOREIGN},
    {"a_placeholder_excuses_no_second_key", IN(MAIN), "/|X-Main: PH|X-Goog-Api-Key: theirs", FOREIGN},
    {"a_placeholder_must_be_the_whole_key", IN(MAIN), "/|Authorization: Bearer theirs PH", FOREIGN},
    {"a_mask_hides_no_key", IN(QUERY), "/?key=***theirs", FOREIGN},
    {"a_list_is_no_scheme", IN(MAIN), "/|X-Main: theirs, PH", FOREIGN},
    {"a_key_is_no_scheme", IN(MAIN), "/|X-Main: " THEIR_KEY " PH", FOREIGN},
    {"a_signature_hides_no_key", IN(MAIN), "/|Authorization: AWS PH: Bearer theirs", FOREIGN},
    {"a_version_4_signature_hides_no_key", IN(MAIN),
     "/|Authorization: AWS4-HMAC-SHA256 Credential=PH/theirs,SignedHeaders=host,Signature=theirs", FOREIGN},
    {"a_basic_login_is_foreign", IN(MAIN), "/|Authorization: Basic <me:theirs>", FOREIGN},
    {"a_key_as_the_basic_user_is_foreign", IN(MAIN), "/|Authorization: Basic <" THEIR_KEY ":PH>", FOREIGN},
    {"a_key_as_the_basic_password_is_foreign", IN(MAIN), "/|Authorization: Basic <PH:" THEIR_KEY ">", FOREIGN},
    {"underscores_hide_no_header", IN(MAIN), "/|PRIVATE_TOKEN: theirs", FOREIGN},
    {"dots_hide_no_header", IN(ALWAYS), "/|X.Always: theirs", FOREIGN},
    {"a_common_parameter_is_guarded", IN(MAIN), "/?a=b&access_token=theirs", FOREIGN},
    {"escapes_hide_no_parameter", IN(MAIN), "/?%61pi%5Fkey=theirs", FOREIGN},
    {"double_escapes_hide_no_parameter", IN(MAIN), "/?api%255Fkey=theirs", FOREIGN},
    {"a_semicolon_hides_no_parameter", IN(MAIN), "/?a=b;private_token=theirs", FOREIGN},
    {"brackets_hide_no_parameter", IN(MAIN), "/?api_key%5B%5D=theirs", FOREIGN},
    {"racks_brackets_hide_no_parameter", IN(MAIN), "/?[private_token]=theirs", FOREIGN},
    {"phps_spellings_hide_no_parameter", IN(MAIN), "/?+api.key%00x=theirs", FOREIGN},
    {"a_parameter_must_be_the_whole_value", IN(QUERY), "/?key=PQ;x", FOREIGN},
};

static struct keyring *keyring;
static struct arena arena;

static struct span expand(const char *request)
{
    CLEANUP(buffer_free) struct buffer out = {0};
    for (struct span rest = span_view_string(request), part; span_next(&rest, '<', &part);) {
        buffer_append(&out, part);
        if (span_next(&rest, '>', &part))
            base64_encode(&out, part);
    }
    return arena_copy(&arena, buffer_view(&out));
}

static struct http_head parse(const char *request)
{
    return head_from_text(expand(request), &arena);
}

static struct span format(const struct http_head *head)
{
    struct span text = head->target;
    for (size_t i = 0; i < head->fields.count; i++)
        text = arena_printf(&arena, "%.*s|%.*s: %.*s", SPAN_ARG(text), SPAN_ARG(head->fields.items[i].name),
                            SPAN_ARG(head->fields.items[i].value));
    return text;
}

static void check_sent(void **state)
{
    const struct sent_row *row = *state;
    struct http_head head = parse(row->request);
    struct keyring_finding finding = keyring_examine(keyring, &row->verdict, &head, &arena);
    assert_int_equal(finding.reason, REASON_NONE);
    assert_int_equal(finding.used, row->used);
    assert_span_equal(format(&head), expand(row->request).ptr);
    keyring_inject(keyring, &row->verdict, &head, &arena);
    assert_span_equal(format(&head), expand(row->sent ? row->sent : row->request).ptr);
}

static void check_refused(void **state)
{
    const struct refused_row *row = *state;
    struct http_head head = parse(row->request);
    struct keyring_finding finding = keyring_examine(keyring, &row->verdict, &head, &arena);
    assert_int_equal(finding.reason, row->reason);
    assert_non_null(strstr(finding.explanation, credentials[finding.credential].name));
    assert_null(strstr(finding.explanation, "theirs"));
}

static void trailers_carry_no_key(UNUSED void **state)
{
    struct http_head head = parse("/|authorization: a|Checksum: 1|x_main: b|Cookie: c");
    keyring_clean_trailers(keyring, &(struct verdict)ELSEWHERE, &head.fields);
    assert_int_equal(head.fields.count, 4);
    keyring_clean_trailers(keyring, &(struct verdict)NEAR(MAIN), &head.fields);
    assert_span_equal(format(&head), "/|Checksum: 1");
}

static void only_a_credentials_hosts_are_scrubbed(UNUSED void **state)
{
    assert_null(keyring_patterns(keyring, &(struct verdict)IN(ABSENT)));
    assert_non_null(keyring_patterns(keyring, &(struct verdict)NEAR(MAIN)));
    assert_non_null(keyring_patterns(keyring, &(struct verdict)EXEMPT(MAIN)));
}

static void a_replaced_secret_is_still_scrubbed(UNUSED void **state)
{
    CLEANUP(secret_free) struct secret *secret = secret_new(SPAN("newer"));
    CLEANUP(buffer_free) struct buffer hits = {0};
    const struct verdict verdict = IN(MAIN);
    keyring_set(keyring, 0, SPAN("PH"), &(struct lease){.parts = {secret}});
    struct http_head head = parse("/|X-Main: PH");
    keyring_inject(keyring, &verdict, &head, &arena);
    assert_span_equal(format(&head), "/|X-Main: newer");
    assert_span_equal(scrub_text(keyring_patterns(keyring, &verdict), SPAN("real, newer"), &arena, &hits),
                      "****, *****");
}

static const struct placeholder_row {
    const char *behaviour, *style, *secret, *prefix;
    size_t length;
} placeholder_rows[] = {
    {"a_well_known_prefix_is_kept", "", "sk-proj-abc", "sk-proj-", 56},
    {"a_well_known_length_is_kept", "", "ghp_abc", "ghp_", 40},
    {"an_unknown_prefix_does_not_show", "", "acme_abc", "lychgate_", 57},
    {"a_secret_is_never_its_own_prefix", "", "hf_", "lychgate_", 57},
    {"the_policy_may_set_a_prefix", "acme-", "sk-abc", "acme-", 53},
    {"jwt_gives_a_token_that_decodes", "jwt", "abc", "eyJhbGciOiJIUzM4NCIsInR5cCI6IkpXVCJ9.eyJ", 176},
};

static void check_placeholder(void **state)
{
    const struct placeholder_row *row = *state;
    CLEANUP(secret_free) struct secret *secret = secret_new(span_view_string(row->secret));
    struct span placeholder = placeholder_new(span_view_string(row->style), secret, placeholder_noise_new(), &arena);
    assert_span_equal(span_first(placeholder, strlen(row->prefix)), row->prefix);
    assert_int_equal(placeholder.len, row->length);
    assert_false(span_equal(placeholder,
                            placeholder_new(span_view_string(row->style), secret, placeholder_noise_new(), &arena)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trailers_carry_no_key),
        cmocka_unit_test(only_a_credentials_hosts_are_scrubbed),
        cmocka_unit_test(a_replaced_secret_is_still_scrubbed),
    };
    keyring = keyring_new(&policy);
    for (size_t i = 0; i < COUNT(keys); i++) {
        CLEANUP(secret_free) struct secret *secret = secret_new(span_view_string(keys[i][1]));
        keyring_set(keyring, i, span_view_string(keys[i][0]), &(struct lease){.parts = {secret}});
    }
    int failures = RUN_ROWS(sent_rows, check_sent);
    failures += RUN_ROWS(refused_rows, check_refused);
    failures += RUN_ROWS(placeholder_rows, check_placeholder);
    failures += cmocka_run_group_tests(tests, NULL, NULL);
    keyring_free(&keyring);
    arena_free(&arena);
    return failures;
}
