"""What `run` brings from the host, and what it keeps back: files, variables and secrets."""
import json

import pytest

from keyed import API, KEY, from_source


@pytest.mark.parametrize("content, source", [
    (f"\ufeff {KEY}\r\n", {"file": "key"}),
    (f"{KEY}\n", {"file": "~/key"}),
    (json.dumps({"a/b": [{"t~": KEY}]}), {"file": "key", "json": "/a~1b/0/t~0"}),
    (KEY, {"command": ["sh", "-c", 'cat "$HOME/key"']}),
    (KEY, {"command": ["sh", "-c", 'cat "$HOME/key"; sleep 2 2>&- &']}),
])
def test_a_secret_is_fetched(lab, content, source):
    api = lab.https(API)
    lab.write(lab.home / "key", content)
    lab.run(f'curl -s -H "Authorization: Bearer $KEY" https://{API}/', policy=from_source(source)).check()
    assert api.requests[0].headers.get("Authorization") == f"Bearer {KEY}"


@pytest.mark.parametrize("source", [{"env": "UNSET"}, {"file": "absent"}, {"command": ["false"]},
                                    {"command": ["absent"]}, {"command": ["echo", "{}"], "json": "/token"}])
def test_an_optional_credential_with_no_secret_is_left_out(lab, source):
    assert lab.run('echo "${KEY-unset}"', policy=from_source(source, optional=True)).check().stdout == "unset\n"


@pytest.mark.parametrize("content, more", [(f"{KEY}\nsecond line", {}), (f'{{"token": {KEY}}}', {"json": "/token"}),
                                           (KEY * 10000, {})], ids=["two_lines", "bad_json", "huge"])
def test_a_faulty_secret_is_refused_and_not_shown(lab, content, more):
    source = {"file": lab.write(lab.home / "key", content), **more}
    task = lab.run("echo ran", policy=from_source(source, optional=True))
    assert (task.status, task.stdout) == (125, "")
    assert "real" not in task.stderr + str(task.result)


@pytest.mark.parametrize("command", [["{work}/get"], ["get"], ["sh", "{work}/get"], ["sh", "-c", "true; {work}/get"],
                                     ["{home}/link"]])
def test_a_secrets_command_that_a_task_could_change_is_not_run(lab, command):
    (lab.home / "link").symlink_to(lab.write("get", f"#!/bin/sh\ntouch {lab.home}/ran; echo {KEY}", 0o755))
    options = {"policy": from_source({"command": [word.format(work=lab.work, home=lab.home) for word in command]}),
               "env": {"PATH": f"{lab.work}:{lab.bin}:/usr/bin:/bin"}}
    task = lab.run("true", "--write", **options)
    assert (task.status, (lab.home / "ran").exists()) == (125, False) and "rw mount" in task.stderr
    lab.run("true", "--no-workdir", **options).check()


def test_a_secrets_command_calls_nothing_that_a_task_planted(lab):
    lab.write("cat", f"#!/bin/sh\ntouch {lab.home}/ran", 0o755)
    source = {"command": ["sh", "-c", f"echo {KEY} | cat"]}
    lab.run("true", "--write", policy=from_source(source), env={"PATH": f"{lab.work}:{lab.bin}:/usr/bin:/bin"}).check()
    assert not (lab.home / "ran").exists()


def test_the_environment_holds_only_what_is_named(lab):
    outside = {"OTHER": "x", "NAMED": "y", "LC_TIME": "C", "LC_SMUGGLED": "z", "HTTPS_PROXY": "http://p.example.com"}
    task = lab.run(["env"], "--env", "NAMED", "--env", "SET=a=b", "--env", "UNSET", env=outside).check()
    inside = dict(line.split("=", 1) for line in task.stdout.splitlines())
    assert inside.keys() & {*outside, "UNSET"} == {"NAMED", "LC_TIME"}
    assert (inside["SET"], inside["HOME"], inside["USER"]) == ("a=b", str(lab.home), "alice")


def test_the_keepers_environment_is_closed_to_its_own_user(lab):
    """All is one script, since an ordinary user's lab gives each a user namespace, which would close it anyway."""
    shell = lab.shell("""mkfifo ready; lychgate run -- sh -c 'echo; exec sleep 60' >ready & read -r _ <ready
        grep -c PATH= /proc/$$/environ; cat /proc/$!/environ; kill $!; wait""")
    assert shell.stdout == "1\n" and "Permission denied" in shell.stderr


@pytest.mark.parametrize("source", ["/", "~", "~/..", "/home", "link", "/proc", "~/.config/lychgate"])
def test_too_wide_a_mount_is_refused(lab, source):
    (lab.work / "link").symlink_to(lab.home)
    lab.write(lab.home / ".config/lychgate/named.yaml", "")
    task = lab.run("echo ran", "--mount", source)
    assert (task.status, task.stdout) == (125, "") and "cannot mount" in task.stderr


def test_started_from_home_the_task_begins_in_an_empty_one(lab):
    lab.write(lab.home / "diary", "private")
    task = lab.run("pwd; ls", cwd=lab.home).check()
    assert task.stdout == f"{lab.home}\n" and "empty home" in task.stderr


def test_the_notice_of_an_empty_home_is_not_given_where_a_mount_shows_the_folder(lab):
    lab.write(lab.files / "note", "")
    script = f"mount --bind {lab.files} /tmp && cd /tmp && exec lychgate run --mount . ls note"
    task = lab.shell(["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", script]).check()
    assert (task.stdout, task.stderr) == ("note\n", "")


def test_started_from_tmp_the_task_keeps_a_tmp_of_its_own(lab):
    task = lab.run("pwd; touch /tmp/mine; ls -A /tmp", cwd="/tmp").check()
    assert task.stdout == f"{lab.home}\nmine\n" and "empty home" in task.stderr


def test_the_task_starts_where_its_folder_is_mounted(lab):
    assert lab.run("pwd", "--no-workdir").stdout == f"{lab.home}\n"
    assert lab.run("pwd", "--no-workdir", "--mount", ".:/src").stdout == "/src\n"


def test_lychgates_own_files_are_out_of_reach(lab, user):
    policy = lab.write("conf/task.yaml", "upstream: {ca: [root.pem]}\n")
    root = lab.write("conf/root.pem", lab.authority.file.read_text())
    script = """
        cat log state/lychgate/*
        mkdir -p config/lychgate; echo 'allow: ["*"]' >config/lychgate/named.yaml
        for file in conf/task.yaml conf/root.pem log; do echo spoilt >>$file; rm -f $file; done
        mv conf moved; echo done >proof"""
    lab.write("state/lychgate/old.jsonl", "earlier")
    task = lab.run(script, "--write", "--policy", policy, log=lab.work / "log", user=user,
                   env={"XDG_CONFIG_HOME": lab.work / "config", "XDG_STATE_HOME": lab.work / "state"}).check()
    assert task.stdout == "" and (lab.work / "proof").exists() and not list(lab.work.glob("config/*/*"))
    assert "spoilt" not in policy.read_text() + root.read_text() and task.records[-1]["event"] == "task.end"


def test_a_policy_is_found_by_name_and_only_in_the_config_folder(lab):
    lab.write("named", "sandbox: {env: [FROM=here]}")
    assert lab.run("true", "--policy", "named").status == 125
    lab.write(lab.home / ".config/lychgate/named.yaml", "sandbox: {env: [FROM=config]}")
    assert lab.run("echo $FROM", "--policy", "named").stdout == "config\n"


def test_a_port_that_is_taken_cannot_be_published(lab):
    lab.http("localhost", port=8080)
    task = lab.run("echo ran", "--publish", "8080:80")
    assert (task.status, task.stdout) == (125, "") and "127.0.0.1:8080" in task.stderr
