/* The task's certificates pass the strictest clients' checks, and the stores of roots hold what they are given. */
#include <openssl/x509v3.h>

#include "certs/authority.h"
#include "certs/roots.h"
#include "tests/unit/unit.h"

#define SECOND UINT64_C(1000000)
#define DAY (86400 * SECOND)
#define NOW (1800000000 * SECOND)
#define LABEL "a123456789b123456789c123456789d123456789e12345678."

static struct authority *authority;

static X509 *leaf_for(const char *name, uint64_t now_us)
{
    struct host host;
    struct error error;
    assert_true(host_parse(span_view_string(name), &host, &error));
    X509 *leaf = authority_leaf(authority, &host, now_us);
    assert_non_null(leaf);
    return leaf;
}

static X509_STORE *store_with(struct span pem, enum roots_loading loading)
{
    X509_STORE *store = NULL;
    struct error error;
    assert_true(roots_load(pem, loading, &store, &error));
    return store;
}

/* Verifies a copy that has been through its encoding, as a client's would have. */
static int verify(X509 *leaf, struct span ca_pem, const char *name, uint64_t now_us)
{
    X509_STORE *store = store_with(ca_pem, ROOTS_ON_DEMAND);
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    X509 *copy = X509_dup(leaf);
    assert_true(X509_STORE_CTX_init(context, store, copy, NULL));
    X509_VERIFY_PARAM *settings = X509_STORE_CTX_get0_param(context);
    X509_VERIFY_PARAM_set_flags(settings, X509_V_FLAG_X509_STRICT | X509_V_FLAG_CHECK_SS_SIGNATURE);
    X509_VERIFY_PARAM_set_purpose(settings, X509_PURPOSE_SSL_SERVER);
    X509_VERIFY_PARAM_set_auth_level(settings, 3);
    X509_VERIFY_PARAM_set_time(settings, (time_t)(now_us / SECOND));
    X509_VERIFY_PARAM_set_hostflags(settings, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    assert_true(X509_VERIFY_PARAM_set1_ip_asc(settings, name) || X509_VERIFY_PARAM_set1_host(settings, name, 0));
    X509_verify_cert(context);
    int result = X509_STORE_CTX_get_error(context);
    X509_free(copy);
    X509_STORE_CTX_free(context);
    X509_STORE_free(store);
    return result;
}

static const struct row {
    const char *behaviour, *host, *checked_as;
    uint64_t made_us, checked_us;
    int result;
} rows[] = {
    {"a_name_passes_strict_checking", "api.example.com", "api.example.com", NOW, NOW, X509_V_OK},
    {"a_name_of_200_characters_works", LABEL LABEL LABEL LABEL "x", LABEL LABEL LABEL LABEL "x", NOW, NOW, X509_V_OK},
    {"an_ipv4_address_works", "192.0.2.1", "192.0.2.1", NOW, NOW, X509_V_OK},
    {"an_ipv6_address_works", "[2001:db8::1]", "2001:db8::1", NOW, NOW, X509_V_OK},
    {"a_leaf_is_for_one_name", "example.com", "api.example.com", NOW, NOW, X509_V_ERR_HOSTNAME_MISMATCH},
    {"a_slow_clock_accepts_it", "example.com", "example.com", NOW, NOW - 1800 * SECOND, X509_V_OK},
    {"an_unrenewed_leaf_expires", "example.com", "example.com", NOW, NOW + 40 * DAY, X509_V_ERR_CERT_HAS_EXPIRED},
    {"a_long_sleep_renews_it", "example.com", "example.com", NOW + 40 * DAY, NOW + 40 * DAY, X509_V_OK},
    {"a_clock_set_back_renews_it", "example.com", "example.com", NOW - DAY / 2, NOW - DAY / 2, X509_V_OK},
};

static void check_row(void **state)
{
    const struct row *row = *state;
    leaf_for(row->host, NOW);
    X509 *leaf = leaf_for(row->host, row->made_us);
    assert_int_equal(verify(leaf, authority_pem(authority), row->checked_as, row->checked_us), row->result);
    assert_true(X509_check_private_key(leaf, authority_leaf_key(authority)));
}

static X509 *ca_copy(void)
{
    X509_STORE *store = store_with(authority_pem(authority), ROOTS_ON_DEMAND);
    X509 *ca = X509_dup(X509_OBJECT_get0_X509(sk_X509_OBJECT_value(X509_STORE_get0_objects(store), 0)));
    X509_STORE_free(store);
    return ca;
}

static void extensions_are_those_that_strict_clients_ask_for(UNUSED void **state)
{
    X509 *ca = ca_copy(), *leaf = X509_dup(leaf_for("example.com", NOW));
    assert_true(X509_EXTENSION_get_critical(X509_get_ext(ca, X509_get_ext_by_NID(ca, NID_basic_constraints, -1))));
    assert_int_equal(X509_get_key_usage(ca), KU_KEY_CERT_SIGN | KU_CRL_SIGN);
    assert_int_equal(ASN1_OCTET_STRING_cmp(X509_get0_authority_key_id(leaf), X509_get0_subject_key_id(ca)), 0);
    assert_int_equal(X509_get_extended_key_usage(leaf), XKU_SSL_SERVER);
    assert_int_equal(X509_check_ca(leaf), 0);
    assert_false(span_contains(authority_pem(authority), SPAN("PRIVATE")));
    X509_free(leaf);
    X509_free(ca);
}

static void a_leaf_lies_within_the_time_of_its_ca(UNUSED void **state)
{
    X509 *ca = ca_copy();
    const uint64_t times[] = {NOW, NOW - DAY + SECOND, NOW + 3649 * DAY};
    for (size_t i = 0; i < COUNT(times); i++) {
        X509 *leaf = leaf_for("example.com", times[i]);
        assert_true(ASN1_TIME_compare(X509_get0_notBefore(leaf), X509_get0_notBefore(ca)) >= 0);
        assert_true(ASN1_TIME_compare(X509_get0_notAfter(leaf), X509_get0_notAfter(ca)) <= 0);
    }
    X509_free(ca);
}

static void leaves_are_cached_up_to_a_bound(UNUSED void **state)
{
    X509 *first = X509_dup(leaf_for("first.example", NOW));
    assert_int_equal(X509_cmp(first, leaf_for("FIRST.example.", NOW + DAY)), 0);
    for (int i = 0; i < AUTHORITY_MAX_CACHED_LEAVES; i++) {
        char name[32];
        snprintf(name, sizeof name, "n%d.example", i);
        leaf_for(name, NOW);
    }
    assert_int_not_equal(X509_cmp(first, leaf_for("first.example", NOW + DAY)), 0);
    X509_free(first);
}

static void another_tasks_ca_does_not_vouch(UNUSED void **state)
{
    struct authority *other = NULL;
    struct error error;
    assert_true(authority_new(NOW, &other, &error));
    assert_int_not_equal(verify(leaf_for("example.com", NOW), authority_pem(other), "example.com", NOW), X509_V_OK);
    authority_free(&other);
}

static void a_root_loaded_at_once_is_also_found_on_demand(UNUSED void **state)
{
    X509_STORE *eager = store_with(SPAN(""), ROOTS_AT_ONCE), *lazy = store_with(SPAN(""), ROOTS_ON_DEMAND);
    assert_int_equal(sk_X509_OBJECT_num(X509_STORE_get0_objects(lazy)), 0);
    X509 *root = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(X509_STORE_get0_objects(eager), 0));
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    assert_true(X509_STORE_CTX_init(context, lazy, NULL, NULL));
    X509_OBJECT *found = X509_STORE_CTX_get_obj_by_subject(context, X509_LU_X509, X509_get_subject_name(root));
    assert_non_null(found);
    X509_OBJECT_free(found);
    X509_STORE_CTX_free(context);
    X509_STORE_free(eager);
    X509_STORE_free(lazy);
}

static void extra_roots_that_cannot_be_read_are_refused(UNUSED void **state)
{
    X509_STORE *store = NULL;
    struct error error;
    assert_false(roots_load(SPAN("not PEM\n"), ROOTS_ON_DEMAND, &store, &error));
    assert_string_equal(error.cause, "upstream.ca: it holds no certificate");

    CLEANUP(buffer_free) struct buffer pem = {0};
    buffer_append(&pem, authority_pem(authority));
    buffer_append(&pem, SPAN("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"));
    assert_false(roots_load(buffer_view(&pem), ROOTS_ON_DEMAND, &store, &error));
    assert_string_equal(error.cause, "upstream.ca: certificate number 2 is damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(extensions_are_those_that_strict_clients_ask_for),
        cmocka_unit_test(a_leaf_lies_within_the_time_of_its_ca),
        cmocka_unit_test(leaves_are_cached_up_to_a_bound),
        cmocka_unit_test(another_tasks_ca_does_not_vouch),
        cmocka_unit_test(a_root_loaded_at_once_is_also_found_on_demand),
        cmocka_unit_test(extra_roots_that_cannot_be_read_are_refused),
    };
    struct error error;
    if (!authority_new(NOW, &authority, &error))
        return 1;
    int failures = RUN_ROWS(rows, check_row) + cmocka_run_group_tests(tests, NULL, NULL);
    authority_free(&authority);
    return failures;
}
