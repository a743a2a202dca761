"""sandbox.files: files from templates, for tools that read their key from one."""
import base64
import json

import pytest

from keyed import API, KEY, keys_seen, with_key
from lab import python, wait_until


def with_files(*files, **settings):
    options = with_key(**settings)
    options["policy"]["sandbox"] = {"files": list(files)}
    return options


def test_a_file_in_the_home_holds_the_placeholder_and_is_the_tasks_own(lab, user):
    api = lab.https(API)
    file = {"path": "~/.tool/deep/auth", "text": "Authorization: Bearer {placeholder:example}\nX-Kept: {braces}\n"}
    script = f"cd ~/.tool/deep; curl -sS -H @auth https://{API}/; stat -c ' %a %U' auth; echo more >>auth; mv auth old"
    assert lab.run(script, user=user, **with_files(file)).check().stdout == f"ok 600 {user}\n"
    assert keys_seen(api) == [f"Bearer {KEY}"]
    assert api.requests[0].headers.get("X-Kept") == "{braces}"
    assert not (lab.home / ".tool").exists()


def test_a_file_elsewhere_is_read_only_and_leaves_the_hosts_alone(lab, user):
    settings = lab.write("settings.ini", "the host's\n")
    files = with_files({"path": "/etc/tool/a.toml", "text": "a\n"}, {"path": str(settings), "text": "b\n"})
    script = "for f in /etc/tool/a.toml settings.ini; do echo x >$f || rm -f $f || cat $f; done"
    assert lab.run(script, "--write", user=user, **files).check().stdout == "a\nb\n"
    assert settings.read_text() == "the host's\n"


def test_no_file_is_made_in_a_folder_of_the_host(lab):
    task = lab.run("echo ran", "--write", **with_files({"path": str(lab.work / "new"), "text": "a"}))
    assert (task.status, task.stdout) == (125, "")
    assert not (lab.work / "new").exists()


@pytest.mark.parametrize("variables, expected", [
    ({}, "none\n"), ({"FIRST": "secret-1"}, "first\n"), ({"FIRST": "secret-1", "SECOND": "secret-2"}, "second\n")])
def test_the_last_file_whose_credentials_are_present_is_made(lab, variables, expected):
    names = ["first", "second"]
    policy = {"credentials": {name: {"secret": {"env": name.upper()}, "optional": True, "scope": API}
                              for name in names},
              "sandbox": {"files": [{"path": "~/auth", "text": f"{name} {{placeholder:{name}}}"} for name in names]}}
    assert lab.run("cut -d' ' -f1 ~/auth || echo none", policy=policy, env=variables).check().stdout == expected


def test_a_subscriptions_login_stays_outside_and_follows_the_hosts_file(lab):
    def log_in(token):
        return lab.write(lab.home / ".tool/auth.json", json.dumps({"access": token, "refresh": "refresh-5ecre7"}))

    api = lab.https(API)
    policy = {"credentials": {"login": {"secret": {"file": str(log_in("access-one-0123")), "json": "/access"},
                                        "placeholder": "jwt", "optional": True, "scope": API}},
              "sandbox": {"files": {"path": "~/.tool/auth.json",
                                    "text": '{"access": "{placeholder:login}", "refresh": "none"}'}}}
    task = lab.start(python(f"""
        import json, os, sys, urllib.request
        login = json.load(open(os.path.expanduser("~/.tool/auth.json")))
        for _ in sys.stdin:
            urllib.request.urlopen(urllib.request.Request(
                "https://{API}/", headers={{"Authorization": "Bearer " + login["access"]}}))
            print(json.dumps(login), flush=True)
        """), policy=policy)
    task.send("go\n")
    login = json.loads(task.read_line())
    assert login["refresh"] == "none"
    assert "exp" in json.loads(base64.urlsafe_b64decode(login["access"].split(".")[1] + "=="))
    log_in("access-two-456789")

    def is_renewed():
        task.send("go\n")
        task.read_line()
        return keys_seen(api)[-1] == "Bearer access-two-456789"

    assert keys_seen(api) == ["Bearer access-one-0123"]
    wait_until(is_renewed, "the new token")


@pytest.mark.parametrize("file, complaint", [
    ({"path": "auth", "text": "a"}, "not the full path"),
    ({"path": "~/../auth", "text": "a"}, "not the full path"),
    ({"path": "~/auth/", "text": "a"}, "not the full path"),
    ({"path": "~/auth"}, 'needs both "path" and "text"'),
    ({"path": "~/auth", "text": {"key": "a"}}, "put it in quotes"),
    ({"path": "~/auth", "text": "{placeholder:other}"}, 'no credential "other"'),
    ({"path": "~/auth", "text": "{placeholder:example"}, "is not closed"),
    ({"path": "~/auth", "text": "a" * 70000}, "larger than 64 KiB"),
    ({"path": "~/auth", "text": f"key={KEY}"}, "its secret is in the text of ~/auth"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_mistake_is_named_and_nothing_runs(lab, file, complaint):
    task = lab.run("echo ran", **with_files(file))
    assert (task.status, task.stdout) == (125, "")
    assert complaint in task.stderr and "task.yaml:" in task.stderr and KEY not in task.stderr
