/* Token requests and their answers, and what is scrubbed as secrets rotate. */
#include <openssl/pem.h>

#include "base/encoding.h"
#include "gateway/credentials/grant.h"
#include "gateway/credentials/scrub_history.h"
#include "gateway/credentials/token_request.h"
#include "tests/unit/policy_text.h"

#define SECOND_US UINT64_C(1000000)
#define OAUTH2(keys) "oauth2: {token-url: 'https://Login.a.com:8443/t?x=1', client-id: 'my id', " keys "}"

enum { NOW_S = 1800000000 /* 2027-01-15T08:00:00Z */ };

static struct arena arena;

static struct policy *load_kind(const char *keys)
{
    return load_text(arena_printf(&arena, "credentials: {c: {env: K, scope: a.com, %s}}", keys).ptr);
}

static const struct oauth2_row {
    const char *behaviour, *keys, *secret, *refresh_token, *authorization, *body;
} oauth2_rows[] = {
    {"client_credentials_with_both_halves_encoded", OAUTH2("client-secret: {env: S}, scopes: [a, 'b:c']"), "s+:", NULL,
     "Basic bXklMjBpZDpzJTJCJTNB", "grant_type=client_credentials&scope=a%20b%3Ac"},
    {"secret_in_the_body", OAUTH2("client-secret: {env: S}, client-auth: body, parameters: {audience: 'a&b'}"), "s+",
     NULL, "", "grant_type=client_credentials&client_id=my%20id&client_secret=s%2B&audience=a%26b"},
    {"public_client_with_a_refresh_token", OAUTH2("refresh-token: {env: R}"), NULL, "1//r", "",
     "grant_type=refresh_token&refresh_token=1%2F%2Fr&client_id=my%20id"},
};

static struct secret *secret_or_none(const char *text)
{
    return text ? secret_new(span_view_string(text)) : NULL;
}

static void check_oauth2(void **state)
{
    const struct oauth2_row *row = *state;
    CLEANUP(policy_free) struct policy *policy = load_kind(row->keys);
    CLEANUP(lease_free)
    struct lease held = {
        .parts = {[PART_SECRET] = secret_or_none(row->secret), [PART_TOKEN] = secret_or_none(row->refresh_token)}};
    struct token_request request;
    struct token_order order = {&policy->credentials[0].settings, held.parts, NOW_S};
    assert_true(token_request_oauth2(&order, &arena, &request, &(struct error){0}));
    assert_span_equal(request.head.target, "/t?x=1");
    assert_span_equal(http_fields_value(&request.head.fields, SPAN("Host")), "login.a.com:8443");
    assert_span_equal(http_fields_value(&request.head.fields, SPAN("Authorization")), row->authorization);
    assert_span_equal(request.body, row->body);
}

static struct secret *spell_key(EVP_PKEY *key)
{
    BIO *pem = BIO_new(BIO_s_mem());
    assert_true(PEM_write_bio_PrivateKey_traditional(pem, key, NULL, NULL, 0, NULL, NULL));
    char *text;
    size_t length = BIO_get_mem_data(pem, &text);
    struct secret *secret = secret_new((struct span){text, length});
    BIO_free(pem);
    return secret;
}

static struct span next_decoded(struct span *jwt)
{
    CLEANUP(buffer_free) struct buffer plain = {0};
    struct span part;
    assert_true(span_next(jwt, '.', &part) && base64_decode(&plain, part));
    return arena_copy(&arena, buffer_view(&plain));
}

static bool ask_github(EVP_PKEY *key, struct token_request *out, struct error *error)
{
    CLEANUP(policy_free)
    struct policy *policy =
        load_kind("github-app: {app-id: 7, installation-id: 8, private-key: {file: k}, "
                  "repositories: [a, b], permissions: {contents: read}, api-url: 'https://g.com/v3'}");
    CLEANUP(lease_free) struct lease held = {.parts = {spell_key(key)}};
    return token_request_github_app(&(struct token_order){&policy->credentials[0].settings, held.parts, NOW_S}, &arena,
                                    out, error);
}

static void github_gets_a_signed_jwt_and_the_limits(UNUSED void **state)
{
    EVP_PKEY *key = EVP_RSA_gen(1024);
    struct token_request request;
    assert_true(ask_github(key, &request, &(struct error){0}));
    assert_span_equal(request.head.target, "/v3/app/installations/8/access_tokens");
    assert_span_equal(request.body, "{\"repositories\":[\"a\",\"b\"],\"permissions\":{\"contents\":\"read\"}}");

    struct span jwt = http_fields_value(&request.head.fields, SPAN("Authorization"));
    assert_true(span_drop_prefix(&jwt, SPAN("Bearer ")));
    struct span rest = jwt;
    assert_span_equal(next_decoded(&rest), "{\"alg\":\"RS256\",\"typ\":\"JWT\"}");
    assert_span_equal(next_decoded(&rest), "{\"iss\":\"7\",\"iat\":1799999940,\"exp\":1800000540}");
    size_t signed_bytes = jwt.len - rest.len - 1;
    struct span signature = next_decoded(&rest);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    assert_int_equal(EVP_DigestVerifyInit(context, NULL, EVP_sha256(), NULL, key), 1);
    assert_int_equal(EVP_DigestVerify(context, (const uint8_t *)signature.ptr, signature.len, (const uint8_t *)jwt.ptr,
                                      signed_bytes),
                     1);
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
}

static void jwt_needs_an_rsa_key(UNUSED void **state)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    struct error error;
    assert_false(ask_github(key, &(struct token_request){0}, &error));
    assert_non_null(strstr(error.cause, "not an RSA key"));
    EVP_PKEY_free(key);
}

#define TOKEN(more) "{\"access_token\":\"t\"" more "}"
#define INSTALLATION(end) "{\"token\":\"t\",\"expires_at\":\"" end "\"}"
#define PROCESS(more) "{\"Version\":1,\"AccessKeyId\":\"i\",\"SecretAccessKey\":\"t\"" more "}"

static const struct grant_row {
    const char *behaviour;
    bool (*read)(const struct grant_answer *, struct grant *, struct error *);
    unsigned status;
    const char *body, *date;
    uint64_t renew_s, end_s;
    const char *cause;
} grant_rows[] = {
    {"hour_long_token", grant_read_oauth2, 200, TOKEN(",\"expires_in\":3600"), .renew_s = 3300, .end_s = 3540},
    {"brief_token", grant_read_oauth2, 200, TOKEN(",\"expires_in\":6.5"), .renew_s = 3, .end_s = 4},
    {"lifetime_as_text", grant_read_oauth2, 200, TOKEN(",\"expires_in\":\"6\""), .renew_s = 3, .end_s = 4},
    {"unstated_lifetime", grant_read_oauth2, 200, TOKEN(""), .renew_s = 300, .end_s = 540},
    {"negative_lifetime", grant_read_oauth2, 200, TOKEN(",\"expires_in\":-1"), .renew_s = 0},
    {"lifetime_just_under_a_day", grant_read_oauth2, 200, TOKEN(",\"expires_in\":86399"), .renew_s = 86099,
     .end_s = 86339},
    {"lifetime_of_a_day", grant_read_oauth2, 200, TOKEN(",\"expires_in\":86400"), .renew_s = 86100, .end_s = 86340},
    {"lifetime_just_over_a_day", grant_read_oauth2, 200, TOKEN(",\"expires_in\":\"86401\""), .renew_s = 86100,
     .end_s = 86340},
    {"absurd_lifetime", grant_read_oauth2, 200, TOKEN(",\"expires_in\":1e300"), .renew_s = 86100, .end_s = 86340},
    {"known_error", grant_read_oauth2, 400, "{\"error\":\"invalid_grant\",\"error_description\":\"hunter2\"}",
     .cause = "status 400 and invalid_grant"},
    {"unknown_error", grant_read_oauth2, 200, "{\"error\":\"hunter2\"}", .cause = "status 200 and no usable token"},
    {"token_with_a_bad_status", grant_read_oauth2, 302, TOKEN(""), .cause = "status 302"},
    {"page_of_html", grant_read_oauth2, 503, "<p>hunter2", .cause = "status 503"},
    {"token_with_a_line_break", grant_read_oauth2, 200, "{\"access_token\":\"t\\r\\nHost: b\"}", .cause = "no usable"},
    {"installation_token", grant_read_github_app, 201, INSTALLATION("2027-01-15T09:00:01Z"),
     "Fri, 15 Jan 2027 08:00:03 GMT", .renew_s = 3300, .end_s = 3540},
    {"server_clock_wins_over_a_wrong_one", grant_read_github_app, 201, INSTALLATION("2027-01-15T13:00:01Z"),
     "Fri, 15 Jan 2027 12:00:00 GMT", .renew_s = 3300, .end_s = 3540},
    {"unreadable_end", grant_read_github_app, 201, INSTALLATION("hunter2"), .cause = "not a time"},
    {"refused_installation", grant_read_github_app, 422, "{\"message\":\"hunter2\"}", .cause = "status 422"},
    {"process_with_an_offset", grant_read_aws_process, 0, PROCESS(",\"Expiration\":\"2027-01-15T10:00:01.25+01:00\""),
     .renew_s = 3300, .end_s = 3540},
    {"process_with_a_space_in_its_time", grant_read_aws_process, 0,
     PROCESS(",\"Expiration\":\"2027-01-15 09:00:01+00:00\""), .renew_s = 3300, .end_s = 3540},
    {"process_with_a_last_comma", grant_read_aws_process, 0, PROCESS(","), .cause = "not valid JSON"},
    {"process_without_an_end", grant_read_aws_process, 0, PROCESS(""), .renew_s = LEASE_NEVER / SECOND_US,
     .end_s = LEASE_NEVER / SECOND_US},
    {"process_with_an_old_key", grant_read_aws_process, 0, PROCESS(",\"Expiration\":\"2020-01-01T00:00:00Z\""),
     .cause = "expired"},
    {"process_of_another_version", grant_read_aws_process, 0, "{\"Version\":2}", .cause = "Version 1"},
};

static void check_grant(void **state)
{
    const struct grant_row *row = *state;
    struct grant_answer answer = {row->status, span_view_string(row->date), span_view_string(row->body), 0, NOW_S};
    CLEANUP(grant_free) struct grant grant = {0};
    struct error error = {0};
    assert_int_equal(row->read(&answer, &grant, &error), !row->cause);
    if (row->cause) {
        assert_non_null(strstr(error.cause, row->cause));
        assert_null(strstr(error.cause, "hunter2"));
        return;
    }
    assert_span_equal(secret_expose(grant.lease.parts[PART_SECRET]), "t");
    assert_int_equal(grant.lease.renew_us / SECOND_US, row->renew_s);
    assert_int_equal(grant.lease.end_us / SECOND_US, row->end_s);
}

static struct span numbered(int number)
{
    return arena_printf(&arena, "rotated-secret-%06d-end", number);
}

static bool is_scrubbed(const struct scrub_history *history, struct span text)
{
    CLEANUP(matches_free) struct matches matches = {0};
    scrub_find(history->patterns, text, &matches);
    return matches.count > 0;
}

static void latest_secrets_stay_scrubbed_in_bounded_memory(UNUSED void **state)
{
    CLEANUP(scrub_history_free) struct scrub_history history = {.patterns = scrub_patterns_new()};
    scrub_history_add(&history, 0, SPAN("another-credential's"));
    for (int i = 0; i < 200; i++) {
        scrub_history_add(&history, 1, SPAN("a-part-that-never-changes"));
        scrub_history_add(&history, 1, numbered(i));
        for (int age = 0; age < SCRUB_HISTORY_KEPT - 1 && age <= i; age++)
            assert_true(is_scrubbed(&history, numbered(i - age)));
        assert_false(is_scrubbed(&history, numbered(i - 2 * SCRUB_HISTORY_KEPT)));
        assert_true(is_scrubbed(&history, SPAN("a-part-that-never-changes")));
    }
    assert_true(is_scrubbed(&history, SPAN("another-credential's")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(github_gets_a_signed_jwt_and_the_limits),
                                       cmocka_unit_test(jwt_needs_an_rsa_key),
                                       cmocka_unit_test(latest_secrets_stay_scrubbed_in_bounded_memory)};
    int failures = RUN_ROWS(oauth2_rows, check_oauth2) + RUN_ROWS(grant_rows, check_grant) +
                   cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
