/* What the kinds of credentials load as, and how mistakes in them are reported. */
#include "tests/unit/policy_text.h"

#define AWS(keys) "aws: {access-key-id: {env: I}, secret-access-key: {env: S}" keys "}"
#define OAUTH2_AT(url) "env: K, oauth2: {client-id: c, client-secret: {env: S}, token-url: '" url "'}"
#define APP(keys) "github-app: {app-id: 1, installation-id: 2, private-key: {file: k}, " keys "}"

static const struct mistake_row {
    const char *behaviour, *keys, *cause;
} mistake_rows[] = {
    {"two_kinds", "secret: {env: K}, " AWS(""), "has both secret and aws"},
    {"aws_without_an_id", "aws: {secret-access-key: {env: S}}", "has no access-key-id"},
    {"aws_with_a_process_besides", AWS(", credential-process: [p]"), "takes the place of secret-access-key"},
    {"aws_with_a_process_before", "aws: {credential-process: [p], secret-access-key: {env: S}}", "takes the place"},
    {"aws_with_a_header", "header: X-Key, " AWS(""), "decides itself"},
    {"aws_with_an_odd_variable", "env: KEY, " AWS(""), "ends with ACCESS_KEY_ID"},
    {"aws_key_written_out", "aws: {access-key-id: hunter2}", "never holds it"},
    {"token_url_in_the_clear", OAUTH2_AT("http://a.com/t"), "only over TLS"},
    {"token_url_with_a_login", OAUTH2_AT("https://me:hunter2@a.com/t"), "holds a login"},
    {"token_url_without_a_scheme", OAUTH2_AT("a.com/t"), "does not start with https://"},
    {"token_url_with_a_space", OAUTH2_AT("https://a.com/t HTTP/1.1"), "holds a space"},
    {"oauth2_without_a_secret", "env: K, oauth2: {client-id: c, token-url: 'https://a.com'}", "has no client-secret"},
    {"app_for_every_repository", APP("permissions: {contents: read}"), "has no repositories"},
    {"app_with_every_permission", APP("repositories: app"), "has no permissions"},
    {"repository_with_its_owner", APP("repositories: acme/app"), "without its owner"},
    {"certificate_with_a_variable", "env: K, client-cert: {cert: {file: c}}", "no placeholder"},
    {"certificate_without_tls", "client-cert: {cert: {file: c}}, scope: 'http://localhost:1'", "no TLS"},
    {"ttl_of_a_file", "env: K, secret: {file: k, ttl: 5m}", "only a command has a ttl"},
    {"ttl_without_a_unit", "env: K, secret: {command: [c], ttl: 5}", "not a duration"},
};

static void check_mistake(void **state)
{
    const struct mistake_row *row = *state;
    CLEANUP(arena_free) struct arena arena = {0};
    struct policy_input input = {.path = "p",
                                 .text = arena_printf(&arena, "credentials: {c: {%s%s}}", row->keys,
                                                      strstr(row->keys, "scope") ? "" : ", scope: a.com")};
    struct policy *policy = NULL;
    struct error error = {0};
    assert_false(policy_load(&input, &policy, &error));
    if (!strstr(error.cause, row->cause) || !span_starts_with(span_view_string(error.cause), SPAN("p:1:")))
        fail_msg("%s", error.cause);
    assert_null(strstr(error.cause, "hunter2"));
}

static void kind_takes_the_place_of_a_presets_secret(UNUSED void **state)
{
    CLEANUP(policy_free)
    struct policy *policy = load_text("use: [github=acme/app]\n"
                                      "credentials: {github: {" APP("repositories: app, permissions: {a: read}") "}}");
    const struct policy_credential *github = &policy->credentials[0];
    assert_int_equal(github->kind, CREDENTIAL_GITHUB_APP);
    assert_null(github->settings.sources[PART_SECRET].env);
    assert_string_equal(github->settings.sources[PART_SECRET].file, "conf/k");
    assert_string_equal(github->settings.url.host.text, "api.github.com");
    assert_true(ask(policy, "POST api.github.com/repos/acme/app/pulls").in_scope & 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(kind_takes_the_place_of_a_presets_secret)};
    return RUN_ROWS(mistake_rows, check_mistake) + cmocka_run_group_tests(tests, NULL, NULL);
}
