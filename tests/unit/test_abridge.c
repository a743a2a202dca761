/* What a gateway's client gets to see of a policy. */

#include "rules/abridge.h"
#include "rules/policy.h"
#include "tests/unit/unit.h"

static const char whole[] = "# hunter2\n"
                            "allow: [&site 'GET example.com/a,b', {rule: example.org, query: {command: [run]}}]\n"
                            "deny: [*site]\n"
                            "credentials:\n"
                            "  command:\n"
                            "    secret: {command: [vault, --token, hunter2]}\n"
                            "    env: KEY\n"
                            "    scope: [{rule: api.example.com, query: {parameters: [a]}}]\n"
                            "  cloud: {aws: {credential-process: [fetch, hunter2]}, scope: [s3.amazonaws.com]}\n"
                            "  login:\n"
                            "    oauth2: {token-url: 'https://id.example.com/hunter2', client-id: me,\n"
                            "             client-secret: {file: key}, parameters: {password: hunter2}}\n"
                            "    env: LOGIN\n"
                            "    scope: [id.example.net]\n"
                            "upstream: {proxy: 'http://me:hunter2@proxy.example.com:3128'}\n"
                            "alerts: [{webhook: 'https://hooks.example.com/hunter2'}]\n"
                            "sandbox:\n"
                            "  env: [\"TEXT=two\\nlines \\\"\\u2028\\u0085\\U0001F600\"]\n";

static void the_same_task_is_described_with_no_password(UNUSED void **state)
{
    struct error error;
    struct buffer text = {0};
    struct policy_input input = {"folder/p.yaml", .text = span_view_string(whole)};
    struct policy *original, *abridged;
    assert_true(policy_load(&input, &original, &error));
    assert_true(policy_abridge(&input, &text, &error));
    input.text = buffer_view(&text);
    assert_false(span_contains(input.text, SPAN("hunter2")));
    if (!policy_load(&input, &abridged, &error))
        fail_msg("%s", error.cause);

    assert_string_equal(abridged->deny.items[0].text, original->deny.items[0].text);
    assert_int_equal(abridged->credential_count, 3);
    assert_string_equal(abridged->credentials[0].env, "KEY");
    assert_string_equal(abridged->credentials[2].settings.sources[PART_SECRET].file, "folder/key");
    assert_string_equal(abridged->sandbox.env[0].value, original->sandbox.env[0].value);
    assert_true(span_starts_with(span_view_string(abridged->sandbox.env[0].place), SPAN("folder/p.yaml:18:")));
    policy_free(&original);
    policy_free(&abridged);
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_same_task_is_described_with_no_password)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
