"""--home and `lychgate home`."""
import json
import socket

import pytest

from keyed import API, KEY, keys_seen, with_key
from lab import python

WORK = ("--home", "work")


def kept(lab, name="work"):
    return lab.home / ".local/share/lychgate/homes" / name / "files"


def listed(lab, **options):
    return json.loads(lab.lychgate("home", "--json", **options).check().stdout)["homes"]


def test_a_home_lasts_for_its_name_alone(lab, user):
    lab.write(lab.home / "private", "the host's")
    task = lab.run("ls -A ~; umask; mkdir ~/notes; echo one >~/notes/a", *WORK, user=user).check()
    assert task.stdout == lab.run("umask", user=user).stdout
    assert task.events("task.start", home="work")
    assert (kept(lab) / "notes/a").stat().st_uid == lab.home.stat().st_uid
    assert lab.run("echo $HOME; cat ~/notes/a", *WORK, user=user).check().stdout == f"{lab.home}\none\n"
    for flags in (), ("--home", "other"):
        assert lab.run("ls -A ~", *flags, user=user).check().stdout == ""


def test_a_stored_placeholder_works_in_the_next_task_of_that_home_only(lab):
    api = lab.https(API)
    stored = lab.run("echo $KEY | tee ~/key", *WORK, **with_key()).check().stdout.strip()
    lab.run(f'curl -sS -H "Authorization: Bearer $(cat ~/key)" https://{API}/', *WORK, **with_key()).check()
    other = lab.run(f"curl -sS -H 'Authorization: Bearer {stored}' https://{API}/", "--home", "other", **with_key())
    assert other.denials == [("foreign-credential", API)]
    assert keys_seen(api) == [f"Bearer {KEY}"]
    lab.lychgate("home", "remove", "work").check()
    assert lab.run("echo $KEY", *WORK, **with_key()).check().stdout.strip() != stored


def test_no_mount_shows_the_homes(lab):
    lab.run("echo one >~/a", *WORK).check()
    task = lab.run("cd ~/.local/share/lychgate; ls -A homes; ! mv homes x && ! touch homes/x",
                   "--mount", "~/.local:rw")
    assert task.check().stdout == ""
    assert lab.run("true", "--mount", kept(lab)).status == 125


def test_homes_that_were_moved_to_another_disk_are_covered_there(lab):
    (lab.work / "disk").mkdir()
    kept(lab).parents[2].mkdir(parents=True)
    kept(lab).parents[1].symlink_to(lab.work / "disk")
    assert lab.run("touch ~/a; ls -A disk", *WORK).check().stdout == ""
    assert (lab.work / "disk/work/files/a").exists()


def test_an_earlier_tasks_mount_point_does_not_pass_for_a_file_that_is_made_once(lab):
    lab.run("true", "--home", "h", "--mount", lab.write(lab.home / "once", "the host's")).check()
    policy = {"sandbox": {"files": [{"path": "~/once", "text": "new", "once": True}]}}
    assert lab.run("cat ~/once", "--home", "h", policy=policy).check().stdout == "new"


def test_a_file_is_written_anew_unless_it_is_made_once(lab):
    policy = {"sandbox": {"home": "work", "files": [{"path": "~/each", "text": "new\n"},
                                                    {"path": "~/once", "text": "new\n", "once": True}]}}
    script = "cat ~/each ~/once; echo changed | tee ~/each >~/once"
    assert [lab.run(script, policy=policy).check().stdout for _ in range(2)] == ["new\nnew\n", "new\nchanged\n"]


def test_mounts_and_their_guards_hold_within_a_home(lab, user):
    project = lab.write(lab.home / "code/app/rules.yaml", "allow: []\n").parent
    lab.write(lab.home / ".cache/tool/a", "a\n")
    lab.write(lab.home / ".toolrc", "b\n")
    script = ("set -e; cat ~/.cache/tool/a ~/.toolrc; pwd; touch made ~/.cache/tool/b; cd; "
              "for f in code/app/rules.yaml .toolrc; do ! (echo x >$f); done; ! mv code/app x")
    flags = ("--write", "--policy", "rules.yaml", "--mount", "~/.cache/tool:scratch", "--mount", "~/.toolrc")
    for _ in range(2):
        assert lab.run(script, *WORK, *flags, cwd=project, user=user).check().stdout == f"a\nb\n{project}\n"
    assert (project / "made").exists() and not (lab.home / ".cache/tool/b").exists()
    assert (project / "rules.yaml").read_text() == "allow: []\n"


@pytest.mark.parametrize("litter", [
    "ln -s {work} .tool; ln -s {work} code",
    "mkdir .tool code; ln -s {work}/victim .tool/auth; ln -s /usr code/app",
    "mkdir .tool; echo precious >kept; ln kept .tool/auth; echo precious >code",
    "mkdir -p .tool/auth/x code; mkfifo code/app",
    "mkdir .tool code; chmod 0 .tool code .",
], ids=["linked-folders", "linked-ends", "hard-link-and-file", "folder-and-pipe", "closed-folders"])
def test_what_a_task_leaves_steers_neither_files_nor_mounts(lab, user, litter):
    victim = lab.write("victim", "precious\n")
    project = lab.write(lab.home / "code/app/main.c", "").parent
    lab.run("set -e; cd; " + litter.format(work=lab.work), *WORK, user=user).check()
    policy = {"sandbox": {"files": {"path": "~/.tool/auth", "text": "made\n"}}}
    task = lab.run("cat ~/.tool/auth; pwd -P; ls", *WORK, "--mount", f"{lab.work}:rw", policy=policy, cwd=project,
                   user=user)
    assert task.check().stdout == f"made\n{project}\nmain.c\n"
    assert list(lab.work.iterdir()) == [victim] and victim.read_text() == "precious\n"
    survivors = [path for path in kept(lab).iterdir() if path.is_file() and path.read_text() == "precious\n"]
    assert len(survivors) == (2 if "precious" in litter else 0)


def test_a_socket_that_is_mounted_within_a_home_answers(lab):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(lab.home / "agent.sock"))
        server.listen()
        connect = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
        lab.run(python(connect, lab.home / "agent.sock"), *WORK, "--mount", "~/agent.sock").check()


def test_a_task_that_rearranges_the_home_uncovers_nothing_for_one_that_is_starting(lab):
    project = lab.write(lab.home / "code/.env", "hunter2").parent
    # The lab walks its own home at each start, which must hold still for that.
    (lab.files / "data").mkdir()
    (lab.files / "data").chmod(0o777)
    env = {"XDG_DATA_HOME": lab.files / "data"}
    mover = lab.start(python("""
        import contextlib, os, time
        os.chdir(os.environ["HOME"])
        os.mkdir("decoy")
        open("decoy/.env", "w").close()
        print(flush=True)
        while True:
            for names in ("code", "spare"), ("decoy", "code"), ("code", "decoy"), ("spare", "code"):
                with contextlib.suppress(OSError):
                    os.rename(*names)
                time.sleep(0.00001)
        """), *WORK, env=env)
    mover.read_line()
    tasks = [lab.run("echo ran; cat .env ~/*/.env", *WORK, cwd=project, env=env) for _ in range(25)]
    assert {task.stdout for task in tasks} - {""} == {"ran\n"}


def test_a_program_in_a_home_cannot_be_a_secrets_command(lab):
    lab.run("printf '#!/bin/sh\\necho key' >~/tool; chmod +x ~/tool", *WORK).check()
    policy = {"credentials": {"a": {"secret": {"command": [kept(lab) / "tool"]}, "env": "KEY", "scope": API}}}
    task = lab.run("true", policy=policy)
    assert task.status == 125 and "which a task can change" in task.stderr


def test_tasks_that_start_at_once_share_a_new_home_which_cannot_be_removed_meanwhile(lab):
    project = lab.write(lab.home / "code/app/main.c", "").parent
    lab.write(lab.home / "keyed.yaml", json.dumps(with_key()["policy"]))
    tasks = [lab.start(f"touch ~/{name}; echo $KEY; read line; ls ~", *WORK, "--policy", lab.home / "keyed.yaml",
                       env=with_key()["env"], cwd=project) for name in "ab"]
    assert len({task.read_line() for task in tasks}) == 1
    assert [home["in_use"] for home in listed(lab)] == [True]
    refusal = lab.lychgate("home", "remove", "work")
    assert refusal.status == 2 and "a task is using" in refusal.stderr
    for task in tasks:
        task.send("\n")
        assert task.wait().check().stdout.endswith("a\nb\ncode\n")
    assert [home["in_use"] for home in listed(lab)] == [False]


def test_homes_are_listed(lab):
    lab.run("true").check()
    assert listed(lab) == [] and not (lab.home / ".local/share").exists()
    lab.run("head -c 2M /dev/zero >~/cache; ln -s /usr ~/link", *WORK).check()
    lab.run("true", "--home", "another").check()
    assert [(home["name"], home["path"], home["bytes"] >> 20) for home in listed(lab)] == [
        ("another", str(kept(lab, "another")), 0), ("work", str(kept(lab)), 2)]
    assert lab.lychgate("home").check().stdout.splitlines()[2].split()[:2] == ["work", "2.0M"]


def test_a_home_is_removed_however_deep_and_closed_and_its_links_are_not_followed(lab, user):
    victim = lab.write("victim", "precious")
    lab.write("litter.py", f"""
        import os
        os.chdir(os.environ["HOME"])
        os.symlink("{lab.work}", "link")
        for _ in range(400):
            os.mkdir("d" * 200)
            os.chdir("d" * 200)
            os.chmod("..", 0)
        """)
    lab.shell("set -e; lychgate run --home work -- python3 litter.py; lychgate home; lychgate home remove work",
              user=user).check()
    assert list(kept(lab).parent.parent.iterdir()) == [] and victim.exists()


@pytest.mark.parametrize("name", ["..", "a/b", "~/work", ".hidden", "a" * 65, ""])
def test_a_path_is_no_name_for_a_home(lab, name):
    lab.run("true", *WORK).check()
    assert lab.run("true", "--home", name).status == 125
    assert lab.lychgate("home", "remove", name).status == 2
    assert [home["name"] for home in listed(lab)] == ["work"]


def test_a_mount_over_the_home_is_refused(lab):
    task = lab.run("true", *WORK, "--mount", ".:~")
    assert task.status == 125 and "would lie over the home" in task.stderr
