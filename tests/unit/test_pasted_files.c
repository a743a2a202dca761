/* Secrets, certificates and policies as people paste, join and save them. */
#include "certs/authority.h"
#include "certs/identity.h"
#include "certs/pem.h"
#include "gateway/keeper/secrets/secret_text.h"
#include "rules/document.h"
#include "tests/unit/unit.h"

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

static struct authority *authority;

static const struct secret_row {
    const char *behaviour;
    struct span text;
    const char *complaint; /* NULL if the secret is "key" */
} secret_rows[] = {
    {"windows_line_end_and_mark", SPAN_INIT(BOM "key\r\n"), NULL},
    {"no_break_spaces", SPAN_INIT(NO_BREAK_SPACE "key " NO_BREAK_SPACE "\n"), NULL},
    {"zero_width_space", SPAN_INIT("key\xe2\x80\x8b\n"), NULL},
    {"utf_16", SPAN_INIT("\xff\xfek\0e\0y\0"), "UTF-16"},
};

static void check_secret(void **state)
{
    const struct secret_row *row = *state;
    CLEANUP(secret_free) struct secret *secret = NULL;
    struct error error = {0};
    enum secret_finding finding = secret_text_pick(&(struct secret_source){0}, row->text, &secret, &error);
    assert_int_equal(finding, row->complaint ? SECRET_FAULTY : SECRET_FOUND);
    if (row->complaint)
        assert_non_null(strstr(error.cause, row->complaint));
    else
        assert_span_equal(secret_expose(secret), "key");
}

/* The first certificate is clean, and lacks its last line break. */
static const struct pem_row {
    const char *behaviour, *between, *line_start, *line_end;
    int count;
} pem_rows[] = {
    {"clean", "\n", "", "\n", 2},
    {"windows_line_ends", "\r\n", "", "\r\n", 2},
    {"indented", "\n", "  ", "\n", 2},
    {"mark_after_a_blank_line", "\n\n" BOM, "", "\n", 2},
    {"joined_with_no_line_break", "", "", "\n", 2},
    {"commented_out", "\n", "# ", "\n", 1},
};

static void check_pem(void **state)
{
    const struct pem_row *row = *state;
    CLEANUP(buffer_free) struct buffer text = {0};
    struct span clean = span_trim(authority_pem(authority));
    buffer_printf(&text, "%.*s%s", SPAN_ARG(clean), row->between);
    for (struct span line; span_next(&clean, '\n', &line);)
        buffer_printf(&text, "%s%.*s%s", row->line_start, SPAN_ARG(line), row->line_end);
    STACK_OF(X509) *certificates = sk_X509_new_null();
    assert_true(pem_read_certificates(buffer_view(&text), certificates, &(struct error){0}));
    assert_int_equal(sk_X509_num(certificates), row->count);
    sk_X509_pop_free(certificates, X509_free);
}

static void a_damaged_issuer_is_not_left_out(UNUSED void **state)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_append(&text, authority_pem(authority));
    buffer_append_string(&text, "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    CLEANUP(identity_free) struct identity identity = {0};
    struct error error;
    assert_false(identity_load(buffer_view(&text), SPAN(""), &identity, &error));
    assert_string_equal(error.cause, "certificate number 2 is damaged");
}

static void a_no_break_space_after_a_key_is_blamed_on_its_own_line(UNUSED void **state)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const struct node *root;
    struct error error;
    assert_false(document_parse("a.yaml", SPAN("use:" NO_BREAK_SPACE "pypi\nallow: []\n"), &arena, &root, &error));
    assert_string_equal(error.cause, "a.yaml:1:5: YAML does not take a no-break space for a space");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_issuer_is_not_left_out),
        cmocka_unit_test(a_no_break_space_after_a_key_is_blamed_on_its_own_line),
    };
    if (!authority_new(1800000000, &authority, &(struct error){0}))
        return 1;
    int failures =
        RUN_ROWS(secret_rows, check_secret) + RUN_ROWS(pem_rows, check_pem) + cmocka_run_group_tests(tests, NULL, NULL);
    authority_free(&authority);
    return failures;
}
