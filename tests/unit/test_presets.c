/* Each preset keeps its own word, and presets combine with each other and with a policy. */
#include "rules/presets.h"
#include "tests/unit/policy_text.h"

static const char *example_parameter(const struct preset *preset)
{
    const char *usage = preset_usage(preset);
    return !usage[0] ? NULL : strstr(usage, "HOST") ? "mirror.example.com:8443/repo" : "acme/app";
}

static void check_own_tests(const char *name, const char *parameter)
{
    CLEANUP(policy_free) struct policy *policy = NULL;
    struct error error = {0};
    if (!preset_load(&(struct policy_use){.name = name, .parameter = parameter}, &policy, &error))
        fail_msg("%s", error.cause);
    size_t allowed = 0;
    for (size_t i = 0; i < policy->test_count; i++) {
        const struct policy_test *test = &policy->tests[i];
        if ((ask(policy, test->request).reason == REASON_NONE) != test->expects_allow)
            fail_msg("%s: %s", test->place, test->request);
        allowed += test->expects_allow;
    }
    assert_in_range(allowed, 1, policy->test_count - 1);
    /* Nothing could lift a preset's deny rule, so those are for silencing an agent's telemetry alone. */
    for (size_t i = 0; i < policy->deny.count; i++)
        assert_true(policy->deny.items[i].is_quiet);
}

static void every_preset_passes_tests_of_both_kinds(UNUSED void **state)
{
    for (size_t i = 0; i < preset_count; i++)
        check_own_tests(presets[i].name, example_parameter(&presets[i]));
    check_own_tests("gitlab", NULL);
    check_own_tests("gitlab", "a/b/c/d/e.git");
    check_own_tests("apt", "http://[2001:db8::1]:3142/");
}

static void all_presets_combine(UNUSED void **state)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_append_string(&text, "use:\n  - github=acme/lib\n  - GitHub = acme/lib\n");
    for (size_t i = 0; i < preset_count; i++) {
        const char *parameter = example_parameter(&presets[i]);
        buffer_printf(&text, "  - %s%s%s\n", presets[i].name, parameter ? "=" : "", parameter ? parameter : "");
    }
    CLEANUP(policy_free) struct policy *policy = load_text(buffer_view_string(&text));
    assert_int_equal(policy->use_count, preset_count + 1);
    assert_int_equal(ask(policy, "POST github.com/acme/app/git-receive-pack").reason, REASON_NONE);
    assert_int_equal(ask(policy, "POST github.com/acme/lib/git-receive-pack").reason, REASON_NONE);
    assert_int_equal(ask(policy, "POST github.com/acme/other/git-upload-pack").reason, REASON_NONE);
    assert_int_equal(ask(policy, "POST github.com/acme/other/git-receive-pack").reason, REASON_NOT_ALLOWED);
}

static void policy_adjusts_a_presets_credential_wherever_use_stands(UNUSED void **state)
{
    CLEANUP(policy_free)
    struct policy *policy = load_input((struct policy_input){
        .text = SPAN("credentials:\n"
                     "  anthropic: {secret: {file: /key}, rate: 5/min}\n"
                     "  openai: {scope: POST api.openai.com/v1/files}\n"
                     "use: anthropic\n"),
        .settings = &(struct policy_setting){"use", "openai"},
        .setting_count = 1,
    });
    const struct policy_credential *anthropic = &policy->credentials[1];
    assert_int_equal(policy->credential_count, 2);
    assert_true(anthropic->settings.sources[PART_SECRET].kind == SECRET_FROM_FILE && anthropic->rate.count == 5);
    assert_string_equal(anthropic->env, "ANTHROPIC_API_KEY");
    assert_int_equal(ask(policy, "POST api.anthropic.com/v1/messages").in_scope, 2);
    assert_int_equal(ask(policy, "POST api.openai.com/v1/files").in_scope, 1);
    assert_int_equal(ask(policy, "POST api.openai.com/v1/responses").reason, REASON_NOT_ALLOWED);
}

static const struct misuse_row {
    const char *behaviour, *use, *cause;
} misuse_rows[] = {
    {"parameter_is_missing", "npm", "used as npm=HOST"},
    {"parameter_is_empty", "gitlab=", "nothing after the ="},
    {"parameter_is_not_taken", "pypi=a.com", "takes no parameter"},
    {"repository_has_no_owner", "github=app", "used as github=OWNER/REPO"},
    {"repository_is_a_wildcard", "github=acme/*", "used as"},
    {"repository_climbs", "github=acme/..", "used as"},
    {"registry_is_a_wildcard", "npm=*.com", "used as"},
    {"registry_has_a_login", "npm=https://me:hunter2@a.com", "used as"},
    {"registry_is_a_range", "npm=0.0.0.0/0", "used as"},
    {"parameter_holds_yaml", "npm=a.com/x\n  - evil.com", "used as"},
};

static void check_misuse(void **state)
{
    const struct misuse_row *row = *state;
    struct policy_input input = {.settings = &(struct policy_setting){"use", row->use}, .setting_count = 1};
    struct policy *policy = NULL;
    struct error error = {0};
    assert_false(policy_load(&input, &policy, &error));
    assert_non_null(strstr(error.cause, row->cause));
    assert_null(strstr(error.cause, "hunter2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_preset_passes_tests_of_both_kinds),
        cmocka_unit_test(all_presets_combine),
        cmocka_unit_test(policy_adjusts_a_presets_credential_wherever_use_stands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) + RUN_ROWS(misuse_rows, check_misuse);
}
