/* What policy files and flags load as, and how mistakes in them are reported. */
#include <sys/socket.h>

#include "base/file.h"
#include "tests/unit/policy_text.h"

#define CREDENTIAL(keys) "credentials:\n  key: {" keys "}\n"
#define SCOPED(keys) CREDENTIAL("secret: {env: KEY}, scope: a.com, " keys)

static const struct mistake_row {
    const char *behaviour, *text, *cause,
        *fix; /* the start of the cause, after the file's name, and a part of the fix */
} mistake_rows[] = {
    {"unknown_key", "# x\nalow: [a.com]", "2:1: unknown key \"alow\"", "did you mean \"allow\""},
    {"unknown_inner_key", SCOPED("raet: 1/s"), "2:43: unknown key \"raet\"", "did you mean \"rate\""},
    {"key_in_capitals", "Deny: [a.com]", "1:1: unknown key", "did you mean \"deny\""},
    {"key_too_far_out", "mounts: [.]", "1:1: unknown key", "belongs under sandbox:"},
    {"key_too_far_in", "sandbox:\n  deny: [a.com]", "2:3: unknown key", "belongs at the top level"},
    {"quiet_allow", "allow: [{rule: a.com, quiet: true}]", "1:23: unknown key", "in a deny rule"},
    {"repeated_key", "deny: [a.com]\ndeny: []", "2:1: the key \"deny\" is repeated: it is also on line 1", "merge"},
    {"second_document", "allow: [a.com]\n---\ndeny: [a.com]", "2:1: a second YAML document", "---"},
    {"unquoted_wildcard", "allow:\n  - *.a.com", "2:5: YAML reads a bare *", "quotes"},
    {"unquoted_star", "allow: [*]", "1:9: YAML reads a bare *", "quotes"},
    {"unknown_alias", "allow: *a", "1:8: YAML reads a bare *", "quotes"},
    {"alias_within_its_anchor", "allow: &a [*a]", "1:12: YAML reads a bare *", "quotes"},
    {"tab", "allow:\n\t- a.com", "2:1: YAML does not allow a tab", "spaces"},
    {"tab_on_a_later_item", "allow:\n  - a.com\n\t- b.com", "3:1: YAML does not allow a tab", "spaces"},
    {"markdown_fence", "```yaml\nallow: []", "1:1: a Markdown fence", "remove"},
    {"no_break_space", "allow: []\ndeny:\u00a0[]\nuse: []", "3:1: YAML does not take a no-break", "plain space"},
    {"header_with_a_full_stop", SCOPED("header: Authorization."), "2:51: a header's name", "remove the dot"},
    {"open_bracket", "allow: [a.com\ndeny: []", "2:5: did not find expected", "indentation"},
    {"tag", "deny:\n  - !a.com", "2:5: a policy has no use for YAML tags", "remove"},
    {"nul", "deny: \"a.com\\0\"", "1:7: a value cannot hold a NUL", "remove"},
    {"stray_byte", "\ndeny: \xff", "2:7: invalid leading UTF-8", "UTF-8"},
    {"list_at_the_top", "- a.com", "1:1: expected keys and values", "no dash"},
    {"blank_item", "deny:\n  -\n", "2:4: a value is missing", "remove"},
    {"dash_with_no_space", "deny:\n  -a.com", "2:3: rule \"-a.com\"", "space after"},
    {"comma_splits_a_rule", "deny: [PUT,DELETE a.com]", "1:8: rule \"PUT\": a method with no host", "quotes"},
    {"methods_with_no_host", "deny: PUT,DELETE", "1:7: rule \"PUT,DELETE\": a method with no host", "quotes"},
    {"two_hosts", "deny: a.com,b.com", "1:7: rule \"a.com,b.com\": a rule is for one host", "a rule for each"},
    {"two_hosts_and_a_space", "deny: a.com b.com", "1:7: rule \"a.com b.com\"", "a rule for each host"},
    {"star_for_a_method", "deny: '* a.com'", "1:7: rule \"* a.com\"", "no method is for any"},
    {"star_for_a_port", "deny: a.com:*", "1:7: rule \"a.com:*\": a port cannot", "each port"},
    {"dot_for_a_wildcard", "deny: .a.com", "1:7: rule \".a.com\"", "*.example.com"},
    {"query_after_a_host", "deny: a.com?b", "1:7: rule \"a.com?b\": a rule cannot hold a query", "leave it out"},
    {"login_in_a_rule", "deny: https://u:hunter2@a.com", "1:7: rule \"…@a.com\": a rule cannot hold a login",
     "credentials"},
    {"path_with_no_host", "deny: GET /admin", "1:7: rule \"GET /admin\": the host is missing", "example.com"},
    {"two_presets", "use: pypi,go", "1:6: \"pypi,go\" names more than one", "[pypi, go]"},
    {"long_form_with_no_rule", "deny: [{quiet: true}]", "1:8: the long form needs", "rule:"},
    {"misspelt_method", "deny: DELTE a.com", "1:7: rule \"DELTE a.com\": \"DELTE\" is not an HTTP method", "METHOD"},
    {"unknown_scheme", "allow: wss://a.com", "1:8: rule \"wss://a.com\": unknown scheme", "WS example"},
    {"star_inside_a_name", "allow: a*.com", "1:8: rule", "*.example.com"},
    {"port_too_high", "allow: '*:65536'", "1:8: rule \"*:65536\": the port", "host:port"},
    {"range_with_low_bits", "allow: 192.0.2.1/24", "1:8: rule", "first address"},
    {"query_in_a_rule", "allow: a.com/x?y=1", "1:8: rule", "query"},
    {"two_stars_in_a_segment", "allow: a.com/x**", "1:8: rule", "/docs/**"},
    {"two_stars_twice", "allow: a.com/**/x/**", "1:8: rule", "single segment"},
    {"encoded_star", "allow: a.com/%252a", "1:8: rule", "plain *"},
    {"tcp_with_no_port", "allow: tcp://db", "1:8: rule \"tcp://db\": tcp:// needs a port", ":5432"},
    {"passthrough_with_a_path", "allow: passthrough://a.com/x", "1:8: rule", "leave out"},
    {"opened_and_relayed", "allow: [a.com, 'tcp://a.com:443']", "1:9: \"a.com\" and", "remove"},
    {"opened_within_relayed", "allow: ['passthrough://*.com', a.com]", "1:32: \"a.com\" and", "remove"},
    {"relayed_within_opened", "allow: [10.0.0.0/8, 'tcp://10.1.1.1:443']", "1:21: \"tcp://", "remove"},
    {"scope_is_relayed", SCOPED("") "allow: passthrough://a.com", "2:36: \"a.com\" and", "remove"},
    {"deny_cannot_be_seen", "allow: passthrough://a.com\ndeny: a.com/admin", "2:7: \"a.com/admin\" and", "remove"},
    {"no_secret", CREDENTIAL("scope: a.com"), "2:8: credential \"key\" needs exactly one secret", "secret:"},
    {"literal_secret", CREDENTIAL("secret: hunter2"), "2:17: a policy says where", "{env: NAME}"},
    {"secret_for_a_name", CREDENTIAL("secret: {env: sk-hunter2}"), "2:23: not the name", "name alone"},
    {"two_sources", CREDENTIAL("secret: {env: A, file: b}"), "2:17: a secret needs exactly one", "{file: PATH}"},
    {"command_as_text", CREDENTIAL("secret: {command: echo hunter2}"), "2:27: a command is a list", "[gh, auth"},
    {"no_scope", CREDENTIAL("secret: {env: A}"), "2:3: credential \"key\": has no scope", "scope:"},
    {"no_variable", CREDENTIAL("secret: {file: a}, scope: a.com"), "2:3: credential \"key\": has no var", "env:"},
    {"scope_in_the_clear", CREDENTIAL("scope: 'http://a.com'"), "2:16: scope", "https://"},
    {"scope_wider_than_loopback", CREDENTIAL("scope: 'http://126.0.0.0/7'"), "2:16: scope", "https://"},
    {"scope_over_tcp", CREDENTIAL("scope: 'tcp://localhost:1'"), "2:16: scope", "https://"},
    {"shared_variable", SCOPED("") "  b: {secret: {env: KEY}, scope: b.com}", "3:3: credential \"b\": KEY also", "env"},
    {"framing_header", SCOPED("header: content-length"), "2:51: Content-Length cannot", "name the header"},
    {"template_with_no_secret", SCOPED("always: Bearer hunter2"), "2:51: the value needs", "{secret}"},
    {"template_spelled_as_in_a_shell", SCOPED("always: 'Bearer ${secret}'"), "2:51: the $ would be", "{secret}"},
    {"template_with_a_line_break", SCOPED("always: \"{secret}\\r\\nX: y\""), "2:51: a header's value", "{secret}"},
    {"rate_with_no_unit", SCOPED("rate: 60"), "2:49: \"60\" is not a rate", "60/min"},
    {"rate_of_zero", SCOPED("rate: 0/s"), "2:49: \"0/s\" is not a rate", "60/min"},
    {"resolver_by_name", "upstream: {dns: dns.a.com}", "1:17: \"dns.a.com\" is not", "192.0.2.53"},
    {"pin_to_a_name", "upstream: {hosts: {a.com: b.com}}", "1:27: \"b.com\" is not", "192.0.2.7"},
    {"pinned_twice", "upstream: {hosts: {a.com: 10.0.0.1, A.com.: 10.0.0.2}}", "1:37: a.com is pinned twice", "one"},
    {"socks_proxy", "upstream: {proxy: 'socks5://me:hunter2@p'}", "1:19: a proxy's URL", "http://"},
    {"misspelt_mount_mode", "sandbox: {mounts: ['.:wr']}", "1:20: \".:wr\" is not a mount", "ro|rw|scratch"},
    {"hidden_path_outside", "sandbox: {hide: [../a]}", "1:18: \"../a\" is not a path", "top of a mount"},
    {"protected_absolute_path", "sandbox: {protect: /a}", "1:20: \"/a\" is not a path", "top of a mount"},
    {"protected_wildcard", "sandbox: {protect: ['*.sh']}", "1:21: a protected path", "name each file"},
    {"exception_to_nothing", "sandbox: {protect: ['!.gi']}", "1:21: \".gi\" is not protected",
     "docs/reference/mounts.md"},
    {"published_address", "sandbox: {publish: ['0.0.0.0:80']}", "1:21: \"0.0.0.0:80\"", "loopback"},
    {"loopback_addresses", "sandbox: {addresses: 127.0.0.0/16}", "1:22: the kernel", "28.0.0.0/16"},
    {"test_with_no_verdict", "tests: [{request: a.com}]", "1:9: a test needs", "expect:"},
    {"unknown_preset", "use: [pipy]", "1:7: unknown preset", "did you mean \"pypi\""},
};

static struct error refusal_of(struct policy_input input)
{
    struct policy *policy = NULL;
    struct error error = {0};
    assert_false(policy_load(&input, &policy, &error));
    assert_null(policy);
    return error;
}

static struct error refusal_of_text(struct span text)
{
    return refusal_of((struct policy_input){.path = "p", .text = text});
}

static void check_mistake(void **state)
{
    const struct mistake_row *row = *state;
    struct error error = refusal_of_text(span_view_string(row->text));
    assert_span_equal(span_first(span_skip(span_view_string(error.cause), strlen("p:")), strlen(row->cause)),
                      row->cause);
    assert_non_null(strstr(error.fix, row->fix));
    assert_null(strstr(error.cause, "hunter2"));
}

static void bombs_and_deep_nesting_are_refused(UNUSED void **state)
{
    CLEANUP(buffer_free) struct buffer bomb = {0}, deep = {0};
    buffer_append_string(&bomb, "a0: &a0 [x, x]\n");
    for (int i = 1; i < 80; i++)
        buffer_printf(&bomb, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    assert_non_null(strstr(refusal_of_text(buffer_view(&bomb)).cause, "expands to more than 16 MiB"));
    memset(buffer_reserve(&deep, POLICY_MAX_BYTES), '[', POLICY_MAX_BYTES);
    buffer_commit(&deep, POLICY_MAX_BYTES);
    assert_string_equal(refusal_of_text(buffer_view(&deep)).cause, "p:1:33: nested more than 32 levels deep");
    buffer_append_byte(&deep, '[');
    assert_string_equal(refusal_of_text(buffer_view(&deep)).cause, "p: larger than 4 MiB");
}

static void sixty_four_credentials_fit(UNUSED void **state)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_append_string(&text, "credentials:\n");
    for (int i = 0; i < POLICY_MAX_CREDENTIALS; i++)
        buffer_printf(&text, "  c%d: {secret: {env: K%d}, scope: h%d.com}\n", i, i, i);
    CLEANUP(policy_free) struct policy *policy = load_text(buffer_view_string(&text));
    assert_int_equal(ask(policy, "h63.com").in_scope, UINT64_C(1) << 63);
    buffer_append_string(&text, "  more: {secret: {env: K}, scope: a.com}\n");
    assert_string_equal(refusal_of_text(buffer_view(&text)).cause, "p:66:3: more than 64 credentials");
}

static void credentials_get_their_defaults(UNUSED void **state)
{
    CLEANUP(policy_free)
    struct policy *policy = load_text(
        "\xef\xbb\xbf"
        "credentials:\r\n"
        "  plain: {secret: {env: KEY}, scope: &scope [a.com], rate: 60 / Min, optional: True}\r\n"
        "  git: {secret: {env: KEY}, always: 'Basic {basic:me}', scope: *scope}\r\n"
        "  maps: {secret: {file: key.json, json: /a}, env: MAPS, query: key, scope: *scope, placeholder: sk-}\r\n"
        "  tool: {secret: {command: [./get, '']}, env: TOOL, header: [A, B], query: q, scope: *scope}\r\n");
    const struct policy_credential *plain = policy->credentials, *git = plain + 1, *maps = plain + 2, *tool = plain + 3;
    assert_string_equal(plain->env, "KEY");
    assert_string_equal(plain->headers.items[0], "Authorization");
    assert_string_equal(plain->settings.sources[PART_SECRET].place, "conf/task.yaml:2:19");
    assert_true(plain->is_optional && plain->rate.count == 60 && plain->rate.period_us == 60000000);
    assert_null(git->env);
    assert_string_equal(git->always->before, "Basic ");
    assert_string_equal(git->always->basic_user, "me");
    assert_true(maps->settings.sources[PART_SECRET].kind == SECRET_FROM_FILE && maps->headers.count == 0);
    assert_string_equal(maps->settings.sources[PART_SECRET].file, "conf/key.json");
    assert_true(tool->settings.sources[PART_SECRET].kind == SECRET_FROM_COMMAND && tool->headers.count == 2);
    assert_string_equal(tool->settings.sources[PART_SECRET].command.items[0], "conf/./get");
    assert_string_equal(tool->settings.sources[PART_SECRET].command.items[1], "");
    assert_null(tool->settings.sources[PART_SECRET].command.items[2]);
}

static void upstream_settings_are_read(UNUSED void **state)
{
    CLEANUP(policy_free)
    struct policy *policy =
        load_text("upstream: {ca: [a.pem, /b.pem, ~/c.pem], dns: ['2001:db8::53', '192.0.2.53:5353'],\n"
                  "  hosts: {A.com: [10.0.0.1, '::1']}, private: 10.0.0.0/8, proxy: 'HTTP://me:p@w@p:3128/'}");
    const struct policy_upstream *upstream = &policy->upstream;
    assert_string_equal(upstream->ca[0].path, "conf/a.pem");
    assert_string_equal(upstream->ca[1].path, "/b.pem");
    assert_string_equal(upstream->ca[2].path, "~/c.pem");
    assert_true(endpoint_port(&upstream->names.dns[0]) == 53 && endpoint_port(&upstream->names.dns[1]) == 5353);
    assert_string_equal(upstream->names.hosts[0].host.text, "a.com");
    assert_true(upstream->names.hosts[0].address_count == 2 && upstream->names.private_ranges[0].prefix_bits == 104);
    assert_string_equal(upstream->proxy, "http://me:p@w@p:3128");
}

static void flags_add_to_the_file_also_across_a_parcel(UNUSED void **state)
{
    struct policy_setting settings[] = {{"write", NULL},   {"no-workdir", NULL},   {"env", "A=b=c "},
                                        {"publish", "80"}, {"publish", "8080:81"}, {"allow", "tcp://localhost:5432"}};
    struct policy_input input = {"p", SPAN("sandbox: {mounts: ['a:/b:scratch'], env: [EDITOR], publish: [8080]}"),
                                 settings, COUNT(settings)};
    CLEANUP(parcel_free) struct parcel sent = {.type = 1}, received = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    CLEANUP(fd_close) int near = ends[0], far = ends[1];
    policy_input_add_to_parcel(&input, &sent);
    assert_true(parcel_send(near, &sent, &(struct error){0}) && parcel_receive(far, 4096, &received) == PARCEL_READY);
    CLEANUP(policy_free) struct policy *policy = load_input(policy_input_from_parcel(&received, &arena));
    assert_true(parcel_read_whole(&received));

    const struct policy_sandbox *sandbox = &policy->sandbox;
    assert_string_equal(sandbox->mounts[0].target, "/b");
    assert_true(sandbox->mounts[0].mode == POLICY_MOUNT_SCRATCH && sandbox->mounts[1].mode == POLICY_MOUNT_RW);
    assert_string_equal(sandbox->mounts[1].place, "--write");
    assert_true(!sandbox->mounts[1].target && !sandbox->env[0].value && !sandbox->has_workdir);
    assert_string_equal(sandbox->env[1].value, "b=c ");
    assert_true(sandbox->publish_count == 2 && sandbox->publish[0].port == 81 && sandbox->publish[1].host_port == 80);
    assert_int_equal(address_to_ipv4(&sandbox->addresses.first), 28 << 24);
    assert_true(policy->has_relay_rules && policy->localhost_port_count == 1 && policy->localhost_ports[0] == 5432);
}

static void mistake_in_a_flag_names_the_flag(UNUSED void **state)
{
    struct policy_setting setting = {"deny", "GET"};
    assert_string_equal(refusal_of((struct policy_input){.settings = &setting, .setting_count = 1}).cause,
                        "--deny: rule \"GET\": a method with no host");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bombs_and_deep_nesting_are_refused),
        cmocka_unit_test(sixty_four_credentials_fit),
        cmocka_unit_test(credentials_get_their_defaults),
        cmocka_unit_test(upstream_settings_are_read),
        cmocka_unit_test(flags_add_to_the_file_also_across_a_parcel),
        cmocka_unit_test(mistake_in_a_flag_names_the_flag),
    };
    return RUN_ROWS(mistake_rows, check_mistake) + cmocka_run_group_tests(tests, NULL, NULL);
}
