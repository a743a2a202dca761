"""A mistake in a policy stops the task before anything runs, and is named with its place and its fix."""
import re

import pytest

from keyed import KEY, with_key

CREDENTIAL = "credentials:\n  example:\n    scope: [api.example.com]\n    env: KEY\n    secret: {%s}\n"
# mistake: (policy, line, what the message must mention)
MISTAKES = {
    "an_unknown_key": ("deny: []\nalow:\n  - example.com\n", 2, ["alow", "allow"]),
    "a_misplaced_key": ("sandbox:\n  deny: [example.com]\n", 2, ["deny"]),
    "a_repeated_key": ("deny: [a.example.com]\ndeny: [b.example.com]\n", 2, ["deny"]),
    "a_second_document": ("allow: [example.com]\n---\ndeny: [example.com]\n", 2, ["document"]),
    "an_unquoted_wildcard": ("allow:\n  - example.com\n  - *.example.com\n", 3, ["quote"]),
    "a_bad_rule": ("allow:\n  - example.com:http\n", 2, ["port"]),
    "a_key_sent_in_the_clear": (CREDENTIAL.replace("api.", "http://api.") % "env: REAL_KEY", 3, ["http"]),
    "an_unset_variable": (CREDENTIAL % "env: UNSET_KEY", 5, ["UNSET_KEY"]),
    "a_missing_file": (CREDENTIAL % "file: absent.txt", 5, ["absent.txt"]),
    "a_failing_command": (CREDENTIAL % "command: ['false']", 5, ["false"]),
    "a_missing_mount": ("sandbox:\n  mounts: [absent]\n", 2, ["absent"]),
    "a_missing_root": ("upstream:\n  ca: [absent.pem]\n", 2, ["absent.pem"]),
}


def assert_never_ran(task):
    assert (task.status, task.stdout, task.result["ended_by"]) == (125, "", "error")
    assert len(task.stderr.splitlines()) >= 2, "a cause and a fix"


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named_with_its_line(lab, mistake):
    policy, line, mentions = MISTAKES[mistake]
    task = lab.run("echo ran", policy=policy, env={"REAL_KEY": KEY})
    assert_never_ran(task)
    assert re.search(rf"task\.yaml:{line}:\d+", task.stderr), task.stderr
    assert all(word in task.stderr for word in mentions), task.stderr


@pytest.mark.parametrize("command, flags", [
    pytest.param(f"echo 'Authorization: Bearer {KEY}'", [], id="command_line"),
    pytest.param("echo ran", ["--env", f"TOKEN=prefix-{KEY}"], id="variable"),
    pytest.param("echo ran", ["--env", "REAL_KEY"], id="variable_passed_on"),
])
def test_the_real_key_is_not_let_in(lab, command, flags):
    task = lab.run(command, *flags, **with_key())
    assert_never_ran(task)
    assert "example" in task.stderr
    assert KEY not in task.stderr + str(task.result) + str(task.records)


def test_a_secret_file_under_a_mount_is_not_let_in(lab):
    task = lab.run("cat key.txt", policy=CREDENTIAL % f"file: {lab.write('key.txt', KEY)}")
    assert_never_ran(task)
    assert "key.txt" in task.stderr


def test_a_policy_in_the_current_folder_is_not_loaded_unasked(lab):
    api = lab.https("api.example.com")
    for name in ("lychgate.yaml", ".lychgate.yaml", "policy.yaml"):
        lab.write(name, "allow: [api.example.com]\n")
    assert lab.run("curl -s https://api.example.com/").denials == [("not-allowed", "api.example.com")]
    assert api.connections == 0
