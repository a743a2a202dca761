"""A credential that is used only where another has no secret."""
import pytest

API = "api.example.com"
POLICY = {"credentials": {
    "key": {"secret": {"env": "KEY"}, "scope": [API]},
    "login": {"stands-in-for": "key", "secret": [{"env": "LOGIN"}, {"file": "~/login"}], "scope": [API]}}}


@pytest.mark.parametrize("env, sent", [
    ({"KEY": "the-real-key", "LOGIN": "the-real-login"}, "the-real-key"),
    ({"LOGIN": "the-real-login"}, "the-real-login"),
    ({}, "the-stored-login"),
])
def test_only_the_first_with_a_secret_is_given(lab, env, sent):
    api = lab.https(API)
    lab.write(lab.home / "login", "the-stored-login\n")
    lab.run(f'curl -sf -H "Authorization: Bearer $KEY$LOGIN" https://{API}', policy=POLICY, env=env).check()
    assert [request.headers.get("Authorization") for request in api.requests] == [f"Bearer {sent}"]


def test_the_task_does_not_start_with_neither(lab):
    task = lab.run("echo started", policy=POLICY)
    assert (task.status, task.stdout) == (125, "")
    assert "credential key has no secret, nor has its stand-in" in task.stderr and "export KEY=" in task.stderr


def test_it_must_name_an_earlier_credential(lab):
    task = lab.run("true", policy={"credentials": dict(reversed(POLICY["credentials"].items()))})
    assert task.status == 125 and "no such credential to stand in for" in task.stderr


@pytest.mark.parametrize("env", [{"KEY": "the-real-key"}, {"LOGIN": "the-real-login"}])
def test_a_login_that_goes_unused_is_not_shown_either(lab, env):
    policy = {"credentials": POLICY["credentials"] | {"login": POLICY["credentials"]["login"] | {
        "secret": [{"env": "LOGIN"}, {"file": "~/.agent/login"}]}}}
    lab.write(lab.home / ".agent/settings", "")
    lab.run("true", "--mount", "~/.agent", policy=policy, env=env).check()
    lab.write(lab.home / ".agent/login", "the-stored-login\n")
    task = lab.run("cat ~/.agent/login", "--mount", "~/.agent", policy=policy, env=env)
    assert (task.status, task.stdout) == (125, "") and "lies under the mount" in task.stderr
