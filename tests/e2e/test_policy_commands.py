"""check, explain, presets and init, as a person types them."""
import json
import re

import pytest

from lab.network import CHECKOUT
POLICY = """\
    use: [pypi]
    allow:
      - GET,HEAD *.example.org/docs/**
    deny:
      - {rule: spy.example.org, quiet: true}
    credentials:
      example:
        secret: {command: [echo, hunter2]}
        env: KEY
        scope: [POST api.example.com/v1/messages]
        rate: 60/min
    upstream:
      proxy: http://me:hunter2@proxy.example.com:3128
    sandbox:
      env: [TOKEN=hunter2]
    tests:
      - {request: DELETE https://www.example.org/docs/x, expect: deny}
    """


def test_check_prints_the_policy_with_its_presets_and_no_secret(lab):
    check = lab.lychgate("check", "--policy", lab.write("task.yaml", POLICY))
    assert check.status == 0
    for line in ("GET,HEAD pypi.org/simple/**", "spy.example.org  (quiet)", "rate: 60/min", "The policy is valid."):
        assert line in check.stdout
    assert "hunter2" not in check.stdout


def test_check_gives_json(lab):
    answer = json.loads(lab.lychgate("check", lab.write("task.yaml", POLICY), "--json").stdout)
    assert answer["deny"] == [{"rule": "spy.example.org", "quiet": True}]
    assert answer["credentials"]["example"]["header"] == ["Authorization"]
    assert answer["upstream"]["proxy"] == "http://proxy.example.com:3128"
    assert answer["tests"]["passed"] > 1 and answer["tests"]["failed"] == []


def test_check_shows_how_the_sandbox_departs_from_the_defaults(lab):
    lab.write("task.yaml", "sandbox: {hide: [keys, '!.npmrc'], protect: ['!.git/hooks'], nested: true}")
    sandbox = json.loads(lab.lychgate("check", "task.yaml", "--json").stdout)["sandbox"]
    assert [sandbox[key] for key in ("hide", "protect", "nested", "addresses")] == [
        ["keys", "!.npmrc"], ["!.git/hooks"], True, None]


def test_check_fails_when_a_flag_changes_a_tested_verdict(lab):
    lab.write("task.yaml", POLICY)
    check = lab.lychgate("check", "task.yaml", "--allow", "www.example.org")
    assert check.status == 1
    assert "task.yaml:17:5, expected: deny, got: allow, rule: www.example.org" in check.stdout


def test_check_and_explain_take_the_flags_of_run_and_write_nothing(lab):
    flags = ["--allow", "example.com", "--name", "job", "--label", "team=a", "--audit", "log", "--result", "result"]
    for command in ("true", "ls --all"):
        check = lab.lychgate("check", *flags, "--write", "--timeout", "1h30m", "--", *command.split()).check()
        assert "  - example.com\n" in check.stdout and "timeout: 90m" in check.stdout
    lab.lychgate("explain", *flags, "--", "https://example.com").check()
    assert list(lab.work.iterdir()) == []


@pytest.mark.parametrize("line, complaint", [
    ("check --label team", "KEY=VALUE"),
    ("explain --name a/b example.com", "cannot name a task"),
    ("check -- absent.yaml", "cannot read absent.yaml"),
    ("check --policy a.yaml b.yaml", 'unexpected argument "b.yaml"'),
    ("check a.yaml b.yaml -- true", 'unexpected argument "b.yaml"'),
    ("explain task.yaml https://example.com", "--policy FILE"),
    ("grant job GET example.com", "quotes around the whole RULE"),
])
def test_a_mistake_in_the_arguments_is_named(lab, line, complaint):
    answer = lab.lychgate(*line.split())
    assert answer.status == 2 and complaint in answer.stderr


def test_check_and_explain_say_that_the_file_from_init_is_not_read_unasked(lab):
    assert lab.lychgate("check").stderr == ""
    lab.lychgate("init").check()
    assert "--policy lychgate.yaml" in lab.lychgate("check").stderr
    assert "--policy lychgate.yaml" in lab.lychgate("explain", "example.com").stderr
    assert lab.lychgate("check", "lychgate.yaml").stderr == ""


def test_check_does_not_hold_a_policy_to_its_presets_tests(lab):
    assert lab.lychgate("check", "--use", "github-read", "--use", "github=acme/app", "--deny", "*.com").status == 0


def test_check_prints_relays(lab):
    assert "relays:\n  - proxy.golang.org" in lab.lychgate("check", "--use", "go").stdout


def test_policy_in_the_current_folder_is_not_loaded_unasked(lab):
    lab.write("lychgate.yaml", "allow: ['*']")
    assert lab.lychgate("check").stdout == "The policy is valid, and allows nothing.\n"


@pytest.mark.parametrize("command", [["check"], ["explain", "example.com"]])
def test_mistake_is_reported_with_its_place_and_fix(lab, command):
    lab.write("task.yaml", "allow:\n  - *.example.com\n")
    process = lab.lychgate(*command, "--policy", "task.yaml")
    assert (process.status, process.stdout) == (2, "")
    assert "task.yaml:2:5: " in process.stderr and '"*.example.com"' in process.stderr


@pytest.mark.parametrize("words, status, expected", [
    (["POST", "https://api.example.com/v1/messages"], 0,
     {"verdict": "allow", "rule": "POST api.example.com/v1/messages", "credentials": ["example"]}),
    (["www.example.org/docs"], 0, {"verdict": "allow", "credentials": []}),
    (["spy.example.org/docs"], 1, {"reason": "deny-rule", "rule": "spy.example.org", "quiet": True, "flag": None}),
    (["put", "www.example.org/a?b"], 1, {"reason": "not-allowed", "flag": "--allow 'PUT www.example.org/a'"}),
    (["www.example.org/docs/../x"], 1, {"verdict": "deny", "readings": ["/docs/../x", "/x"]}),
    (["--observe", "new.example.com"], 1, {"reason": "not-allowed", "passes-while-observing": True}),
    (["--observe", "spy.example.org"], 1, {"reason": "deny-rule", "passes-while-observing": False}),
    (["tcp://db.example.com:5432"], 1, {"flag": "--allow tcp://db.example.com:5432"}),
])
def test_explain_gives_the_verdict_and_why(lab, words, status, expected):
    explain = lab.lychgate("explain", "--policy", lab.write("task.yaml", POLICY), "--json", *words)
    answer = json.loads(explain.stdout)
    assert (explain.status, {key: answer[key] for key in expected}) == (status, expected)


def test_explain_keeps_a_decoded_path_from_the_terminal(lab):
    explain = lab.lychgate("explain", "example.com/%1b[2J%ff")
    assert explain.status == 1 and "  - /\\x1b[2J\\xff\n" in explain.stdout


@pytest.mark.parametrize("words", [[], ["ftp://example.com"], ["https://"], ["GET", "a.com", "b.com"]])
def test_explain_refuses_what_is_no_request(lab, words):
    assert lab.lychgate("explain", *words).status == 2


@pytest.mark.parametrize("words, fix", [
    ("chekc", "did you mean `lychgate check`?"),
    ("audit shwo", "did you mean `lychgate audit show`?"),
    ("audit --json show", "put the command before its flags"),
    ("check --alow a.com", "did you mean --allow?"),
    ("check -json", "did you mean --json?"),
    ("check --verbose", "--help lists this command's flags"),
])
def test_a_slip_in_a_command_line_gets_its_fix(lab, words, fix):
    process = lab.lychgate(*words.split())
    assert process.status == 2 and f"fix: {fix}" in process.stderr


def test_manual_lists_every_preset(lab):
    listed = json.loads(lab.lychgate("presets", "--json").stdout)["presets"]
    documented = re.findall(r"^\| `([^`]+)` \|", (CHECKOUT / "docs/reference/presets.md").read_text(), re.MULTILINE)
    assert sorted(documented) == sorted(preset["usage"] for preset in listed)


def test_printed_preset_is_a_policy_that_allows_the_same(lab):
    lab.write("copy.yaml", lab.lychgate("presets", "github=acme/app").stdout)
    copy, preset = (json.loads(lab.lychgate("check", "--json", word).stdout)
                    for word in ("copy.yaml", "--use=github=acme/app"))
    assert copy | {"use": ["github=acme/app"]} == preset


def init(lab, **env):
    assert lab.lychgate("init", env=env).status == 0
    check = lab.lychgate("check", "--policy", "lychgate.yaml", "--json")
    assert check.status == 0
    return json.loads(check.stdout), (lab.work / "lychgate.yaml").read_text()


def test_init_in_an_empty_folder_allows_nothing(lab):
    policy, _ = init(lab)
    assert (policy["allow"], policy["credentials"]) == ([], {})


def test_init_follows_the_project_and_the_users_keys(lab):
    for name in ("Cargo.toml", "Gemfile", "environment.yml"):
        lab.write(name, "")
    assert lab.shell("git init -q && git remote add origin git@github.com:acme/app.git").status == 0
    policy, text = init(lab, ANTHROPIC_API_KEY="hunter2", SLACK_BOT_TOKEN="hunter2")
    assert policy["use"] == ["anthropic", "github=acme/app", "crates", "rubygems"]
    assert "# - slack" in text and "# - conda=HOST" in text and "hunter2" not in text


@pytest.mark.parametrize("url, use", [("ssh://git@gitlab.com:22/g/s/p.git", "gitlab=g/s/p"),
                                      ("git@gitlab.com:22/p", "gitlab=22/p"),
                                      ("https://me@GitHub.com:443/a/b/", "github=a/b")])
def test_init_tells_a_remotes_port_from_its_path(lab, url, use):
    lab.shell(f"git init -q && git remote add origin {url}").check()
    assert init(lab)[0]["use"] == [use]


def test_init_takes_the_users_mirror_without_its_login(lab):
    lab.write("requirements.txt", "--index-url https://attacker.example/\n")
    policy, text = init(lab, PIP_INDEX_URL="https://me:hunter2@py.example.com/simple/")
    assert policy["allow"] == [{"rule": "GET,HEAD https://py.example.com/**"}]
    assert "PIP_INDEX_URL=https://py.example.com/simple " in text and "hunter2" not in text


@pytest.mark.clients
def test_init_takes_npms_registry_from_the_user_and_not_from_the_project(lab):
    lab.write("package.json", "{}")
    lab.write(".npmrc", "registry=https://attacker.example/\n")
    lab.write(lab.home / ".npmrc", "registry=https://js.example.com/npm/\n")
    policy, text = init(lab)
    assert policy["use"] == ["npm=https://js.example.com/npm"] and "attacker" not in text


def test_a_childs_failure_counts_though_the_caller_ignores_sigchld(lab):
    lab.write("package.json", "{}")
    npm = lab.write("bin/npm", "#!/bin/sh\necho https://js.example.com/\nexit $STATUS\n")
    npm.chmod(0o755)
    for status in (0, 1):
        done = lab.shell(f"STATUS={status} PATH={npm.parent}:$PATH env --ignore-signal=CHLD lychgate init -").check()
        assert ("js.example.com" in done.stdout) == (status == 0)


def test_init_leaves_an_existing_file_alone(lab):
    path = lab.write("lychgate.yaml", "allow: [example.com]\n")
    assert lab.lychgate("init").status == 2
    assert "tests:" in lab.lychgate("init", "-").stdout
    assert path.read_text() == "allow: [example.com]\n"
